//go:build lab

// Agent is the guest's init. It loads the kernel's modules, and then does what the tests ask over a virtio serial port.
// A test can also run it as a command, to configure virtual functions.
package main

import (
	"errors"
	"fmt"
	"log"
	"net/rpc"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
)

func main() {
	if len(os.Args) == 3 && os.Args[1] == guest.ConfigureCommand {
		if err := guest.Configure(os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	// These mounts and modules are for the guest alone.
	if os.Getpid() != 1 {
		log.Fatal("the agent runs only as the init of the lab's guest")
	}
	log.Fatal(run())
}

func run() error {
	if err := errors.Join(
		unix.Mount("proc", "/proc", "proc", 0, ""),
		unix.Mount("sysfs", "/sys", "sysfs", 0, ""),
		unix.Mount("dev", "/dev", "devtmpfs", 0, ""),
		os.Setenv("PATH", "/bin"),
		loadModules(),
		rpc.Register(&guest.Processes{}),
		rpc.Register(&guest.Files{}),
		rpc.Register(&guest.Sockets{}),
	); err != nil {
		return err
	}
	port, err := openPort()
	if err != nil {
		return err
	}
	// The host waits for this byte, because the kernel drops what arrives while the port is closed.
	if _, err := port.Write([]byte{0}); err != nil {
		return err
	}
	rpc.ServeConn(port)
	return errors.New("the host has gone")
}

// loadModules loads the image's modules, whose names sort each after those that it needs.
func loadModules() error {
	paths, _ := filepath.Glob("/modules/*")
	for _, path := range paths {
		module, err := os.ReadFile(path)
		if err == nil {
			err = unix.InitModule(module, "")
		}
		if err != nil {
			return fmt.Errorf("loading %s: %w", path, err)
		}
	}
	return nil
}

// openPort waits for the serial port, which appears some time after its driver has loaded.
func openPort() (*os.File, error) {
	for {
		if paths, _ := filepath.Glob("/dev/vport*"); len(paths) > 0 {
			return os.OpenFile(paths[0], os.O_RDWR, 0)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
