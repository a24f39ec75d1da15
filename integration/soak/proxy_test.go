//go:build soak

package soak

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// proxy passes TCP connections on to an address, so that they can be cut.
type proxy struct {
	address string
	// open has the accepted connections as its keys.
	open sync.Map
}

func startProxy(t *testing.T, target string) *proxy {
	p := &proxy{address: testenv.FreeAddress()}
	listener, err := net.Listen("tcp", p.address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close(); p.cut() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go p.pass(caller, target)
		}
	}()
	return p
}

func (p *proxy) pass(caller net.Conn, target string) {
	defer caller.Close()
	called, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	p.open.Store(caller, nil)
	defer p.open.Delete(caller)
	go func() {
		_, _ = io.Copy(called, caller)
		_ = called.Close()
	}()
	_, _ = io.Copy(caller, called)
}

func (p *proxy) cut() {
	for caller := range p.open.Range {
		_ = caller.(net.Conn).Close()
	}
}
