package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	readyTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// Process is a child process that can be stopped, paused and started again. It dies with its parent.
// Its methods are for one goroutine at a time.
type Process struct {
	// Name is the program's base name.
	Name string
	// Args and Env may be changed before Restart.
	Args, Env []string
	// LogPath is the file that collects the output of all of its runs.
	LogPath string

	path  string
	ready func(context.Context) error
	run   *run
}

type run struct {
	process *os.Process
	exited  chan struct{}
	err     error
}

// Run starts a program that Find locates, with $KUBECONFIG set to this cluster. The process is killed
// when the test ends, and if the test has failed, the end of its log is shown.
func (c *Cluster) Run(program string, args ...string) *Process {
	c.t.Helper()
	p := c.start(program, args...)
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("the log of %s ends:\n%s", p.Name, p.Tail(40))
		}
	})
	return p
}

// start is Run without the log on failure. The control plane uses it, because its logs rarely help.
func (c *Cluster) start(program string, args ...string) *Process {
	c.t.Helper()
	path, err := Find(program)
	Check(c.t, err)
	name := filepath.Base(path)
	p := &Process{Name: name, Args: args, Env: c.environment(), LogPath: c.WriteFile(name+"-*.log", ""), path: path}
	Check(c.t, p.Start())
	c.t.Cleanup(p.Kill)
	return p
}

// Start starts a process that has ended, with the same addresses, and does not wait for it to be ready.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.LogPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(p.path, p.Args...)
	command.Env, command.Stdout, command.Stderr = p.Env, log, log
	// A group of its own keeps a terminal's Ctrl-C for the parent, which stops its children in order.
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}

	current := &run{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends, so hold on to that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			current.err = command.Wait()
			close(current.exited)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("starting %s (has `make build` run?): %w", p.Name, err)
	}
	current.process, p.run = command.Process, current
	return nil
}

// WaitReady waits until the process answers its readiness check. It fails as soon as the process exits.
func (p *Process) WaitReady(ctx context.Context) error { return p.await(ctx, p.ready) }

func (p *Process) await(ctx context.Context, check func(context.Context) error) error {
	if check == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.run.exited:
			return fmt.Errorf("%s exited before it was ready: %w\n%s", p.Name, errors.Join(p.run.err, err), p.Tail(20))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.Name, err, p.Tail(20))
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Restart kills the process if it still runs, starts it again and waits until it is ready.
func (p *Process) Restart(ctx context.Context) error {
	p.Kill()
	if err := p.Start(); err != nil {
		return err
	}
	return p.WaitReady(ctx)
}

// Stop sends SIGTERM and waits. It fails unless the process exits by itself with status 0.
func (p *Process) Stop() error {
	_ = p.run.process.Signal(syscall.SIGTERM)
	_ = p.Resume()
	select {
	case <-p.run.exited:
		return p.run.err
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s was still running %s after SIGTERM", p.Name, stopTimeout)
	}
}

// Kill ends the process at once, as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.run.process.Kill()
	<-p.run.exited
}

// Pause freezes the process with its connections open. It waits until every thread has stopped, because on a busy machine
// they can go on serving requests for a while after the signal is sent.
func (p *Process) Pause() error {
	if err := p.run.process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return unix.Waitid(unix.P_PID, p.PID(), &unix.Siginfo{}, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
}

// Resume undoes Pause.
func (p *Process) Resume() error { return p.run.process.Signal(syscall.SIGCONT) }

// Exited is closed when the current run ends.
func (p *Process) Exited() <-chan struct{} { return p.run.exited }

// PID is the current run's process id.
func (p *Process) PID() int { return p.run.process.Pid }

// Log returns all that the process has written.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Tail returns the last lines of Log.
func (p *Process) Tail(lines int) string {
	all := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
