//go:build lab

package vm

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// call calls one of the agent's methods. The reply is nil for a method that has none.
func (g *Guest) call(method string, request, reply any) error {
	select {
	case call := <-g.agent.Go(method, request, reply, nil).Done:
		return call.Error
	case <-time.After(timeout):
		return fmt.Errorf("%s(%v) has not returned after %s", method, request, timeout)
	}
}

// Process is a program that runs in the guest.
type Process struct {
	guest.Started

	g    *Guest
	name string
}

// Start starts a program, which is killed when the test ends. If the test has failed, its output is shown.
func (g *Guest) Start(command guest.Command) *Process {
	g.t.Helper()
	p := g.start(command)
	g.t.Cleanup(func() {
		if g.t.Failed() {
			g.t.Logf("%s wrote:\n%s", p.name, p.Output())
		}
		p.Signal(syscall.SIGKILL)
	})
	return p
}

func (g *Guest) start(command guest.Command) *Process {
	g.t.Helper()
	p := &Process{g: g, name: strings.Join(command.Args, " ")}
	require.NoError(g.t, g.call("Processes.Start", command, &p.Started), p.name)
	return p
}

// Wait waits until the process has exited with status 0, and returns its output.
func (p *Process) Wait() string {
	p.g.t.Helper()
	err := p.g.call("Processes.Wait", p.Handle, nil)
	output := p.Output()
	require.NoError(p.g.t, err, "%s: %s", p.name, output)
	return output
}

// AwaitKilled waits until SIGKILL has ended the process.
func (p *Process) AwaitKilled() {
	p.g.t.Helper()
	require.EqualError(p.g.t, p.g.call("Processes.Wait", p.Handle, nil), "signal: killed", p.name)
}

// KillAtOpen kills the next process that opens a file, before it can write there. The file must be writable.
func (g *Guest) KillAtOpen(path string) {
	g.t.Helper()
	require.NoError(g.t, g.call("Processes.KillAtOpen", path, nil))
}

// Output returns what the process has written so far.
func (p *Process) Output() string {
	p.g.t.Helper()
	var output []byte
	require.NoError(p.g.t, p.g.call("Processes.Output", p.Handle, &output))
	return string(output)
}

// Signal signals the process, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) {
	p.g.t.Helper()
	require.NoError(p.g.t, p.g.call("Processes.Signal", guest.Signal{Handle: p.Handle, Signal: signal}, nil))
}

// Run runs a program as root, and returns its output.
func (g *Guest) Run(args ...string) string {
	g.t.Helper()
	return g.start(guest.Command{Args: args}).Wait()
}

// Muster runs muster as a user with no privilege, and returns its output.
func (g *Guest) Muster(args ...string) string {
	g.t.Helper()
	return g.start(guest.Command{Args: append([]string{"muster"}, args...), Unprivileged: true}).Wait()
}

// IP runs ip once for each line of arguments.
func (g *Guest) IP(lines ...string) {
	g.t.Helper()
	for _, line := range lines {
		g.Run(strings.Fields("ip " + line)...)
	}
}

// Read returns a file's content.
func (g *Guest) Read(path string) string {
	g.t.Helper()
	var content []byte
	require.NoError(g.t, g.call("Files.Read", path, &content))
	return string(content)
}

// KernelLog returns the records that /dev/kmsg has now.
func (g *Guest) KernelLog() string {
	g.t.Helper()
	var records []byte
	require.NoError(g.t, g.call("Files.KernelLog", guest.None{}, &records))
	return string(records)
}

// AwaitFile waits until a file can be read, and its content matches a regular expression.
func (g *Guest) AwaitFile(path, pattern string) {
	g.t.Helper()
	testenv.Eventually(g.t, func(t *assert.CollectT) {
		var content []byte
		require.NoError(t, g.call("Files.Read", path, &content))
		require.Regexp(t, pattern, string(content), path)
	})
}

// Write writes to a file.
func (g *Guest) Write(path, content string) {
	g.t.Helper()
	require.NoError(g.t, <-g.BeginWrite(path, content))
}

// BeginWrite starts a write that may block in the kernel, and returns a channel for its result.
func (g *Guest) BeginWrite(path, content string) <-chan error {
	result := make(chan error, 1)
	go func() { result <- g.call("Files.Write", guest.Write{Path: path, Data: []byte(content)}, nil) }()
	return result
}
