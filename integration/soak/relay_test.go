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

// relay passes TCP connections on to an address, so that they can be cut.
type relay struct {
	address string
	// open has the accepted connections as its keys.
	open sync.Map
}

func startRelay(t *testing.T, target string) *relay {
	r := &relay{address: testenv.FreeAddress()}
	listener, err := net.Listen("tcp", r.address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close(); r.cut() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(caller, target)
		}
	}()
	return r
}

func (r *relay) pass(caller net.Conn, target string) {
	defer caller.Close()
	called, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	r.open.Store(caller, nil)
	defer r.open.Delete(caller)
	go func() {
		_, _ = io.Copy(called, caller)
		_ = called.Close()
	}()
	_, _ = io.Copy(caller, called)
}

func (r *relay) cut() {
	for caller := range r.open.Range {
		_ = caller.(net.Conn).Close()
	}
}
