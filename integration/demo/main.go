// Command demo runs nodemuster on a real control plane on loopback, with this
// machine and a few synthetic GPU servers as its nodes.
package main

import (
	"context"
	"errors"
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
	once := flag.Bool("once", false, "run through the scenes and exit")
	flag.Parse()
	if err := run(*once); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(once bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// make passes on no signal but SIGTERM, so the demo asks to hear of its death.
	runtime.LockOSThread() // The request lasts as long as the thread.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGTERM), 0, 0, 0); err != nil {
		return err
	}
	fmt.Println("Starting etcd, kube-apiserver, the executor, the planner and a probe for each node...")
	c, err := testenv.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()

	s := &stage{Cluster: c}
	for _, scene := range []func(context.Context){s.setUp, s.publish, s.loseGPU, s.cleanUp, s.network} {
		if scene(ctx); ctx.Err() != nil {
			return nil
		}
		if s.err != nil {
			return s.err
		}
	}
	if !once {
		s.invite()
		<-ctx.Done()
	}
	return nil
}
