//go:build lab

package guest

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Nobody is the user and the group of an unprivileged command.
const Nobody = 65534

// Command is a program to run.
type Command struct {
	Args []string
	// Unprivileged runs it as Nobody, with only the given Capabilities.
	Unprivileged bool
	Capabilities []uintptr
	// OwnNetwork gives it a new network namespace, as a pod has.
	OwnNetwork bool
	// Container runs it in ContainerRoot and a new PID namespace. Even as root, it then has only the given Capabilities,
	// and cannot gain more.
	Container bool
}

// Started identifies a running Command.
type Started struct {
	Handle Handle
	PID    int
}

// Signal is a signal for a process.
type Signal struct {
	Handle Handle
	Signal syscall.Signal
}

// Processes runs programs.
type Processes struct{ table table[*process] }

type process struct {
	command *exec.Cmd
	output  string // a file, which can be read while the process runs
	exited  chan struct{}
	err     error
}

// Start starts a command.
func (p *Processes) Start(c Command, started *Started) error {
	output, err := os.CreateTemp("/tmp", "output-")
	if err != nil {
		return err
	}
	defer output.Close()
	command := exec.Command(c.Args[0], c.Args[1:]...)
	command.Stdout, command.Stderr = output, output
	command.SysProcAttr = &syscall.SysProcAttr{AmbientCaps: c.Capabilities}
	if c.Unprivileged {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: Nobody, Gid: Nobody}
	}
	if c.OwnNetwork {
		command.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
	}
	start := command.Start
	if c.Container {
		start = func() error { return startInContainer(command, c.Capabilities) }
	}
	if err := start(); err != nil {
		return err
	}
	running := &process{command: command, output: output.Name(), exited: make(chan struct{})}
	go func() {
		running.err = command.Wait()
		close(running.exited)
	}()
	*started = Started{p.table.add(running), command.Process.Pid}
	return nil
}

// Wait returns when a process has ended, with an error unless its status was 0.
func (p *Processes) Wait(handle Handle, _ *None) error {
	return p.table.with(handle, func(running *process) error {
		<-running.exited
		return running.err
	})
}

// Output returns what a process has written so far, to either stream.
func (p *Processes) Output(handle Handle, output *[]byte) error {
	return p.table.with(handle, func(running *process) (err error) {
		*output, err = os.ReadFile(running.output)
		return err
	})
}

// Signal signals a process, unless it has ended.
func (p *Processes) Signal(s Signal, _ *None) error {
	return p.table.with(s.Handle, func(running *process) error {
		if err := running.command.Process.Signal(s.Signal); !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		return nil
	})
}
