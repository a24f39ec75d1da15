// Command demo runs nodemuster on a real control plane on loopback, with this
// machine and a few synthetic GPU servers as its nodes.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func main() {
	once := flag.Bool("once", false, "run through the steps and exit")
	flag.Parse()
	if err := run(*once); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(once bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// make passes on no signal but SIGTERM, so the demo asks to hear of its death.
	runtime.LockOSThread() // The request lasts as long as the thread.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGTERM), 0, 0, 0); err != nil {
		return err
	}
	fmt.Println("Starting etcd, kube-apiserver, the executor, the planner and a probe for each node...")
	return testenv.Standalone(ctx, func(t testenv.T) {
		d := start(t)
		d.publish()
		d.loseGPU()
		d.findOutlier()
		d.logXid()
		d.makeTypo()
		d.cleanUp()
		d.network()
		if !once {
			d.printNextSteps()
			<-ctx.Done()
		}
	})
}
