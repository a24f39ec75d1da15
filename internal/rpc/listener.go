package rpc

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// sharedListener lets gRPC share its port with presence connections. It tells them apart by the first byte that the
// client sends, and Accept returns only those that are gRPC's.
type sharedListener struct {
	net.Listener

	connections *connections
	accepted    chan acceptResult
	// closed ends when the listener is closed.
	closed  context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

type acceptResult struct {
	conn net.Conn
	err  error
}

func shareListener(listener net.Listener, all *connections) *sharedListener {
	l := &sharedListener{Listener: listener, connections: all, accepted: make(chan acceptResult)}
	l.closed, l.close = context.WithCancel(context.Background())
	l.running.Go(func() { all.presences.run(l.closed) })
	l.running.Go(func() {
		for l.closed.Err() == nil {
			if conn, err := listener.Accept(); err != nil {
				l.pass(acceptResult{err: err}) // gRPC decides whether to pause or to give up.
			} else {
				l.running.Go(func() { l.route(conn) })
			}
		}
	})
	return l
}

func (l *sharedListener) route(conn net.Conn) {
	defer context.AfterFunc(l.closed, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(connectionTimeout)) // Both of the next owners set their own.
	first := make([]byte, 1)
	switch _, err := io.ReadFull(conn, first); {
	case err == nil && first[0] == presenceGreeting[0]:
		l.connections.presences.admit(l.closed, conn, l.connections.accepted.Add(1))
	case err != nil || !l.pass(acceptResult{conn: &peekedConn{conn, first}}):
		_ = conn.Close()
	}
}

func (l *sharedListener) pass(result acceptResult) bool {
	select {
	case l.accepted <- result:
		return true
	case <-l.closed.Done():
		return false
	}
}

func (l *sharedListener) Accept() (net.Conn, error) {
	select {
	case result := <-l.accepted:
		return result.conn, result.err
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *sharedListener) Close() error {
	l.close()
	return l.Listener.Close()
}

// peekedConn is a connection whose first byte has been read already.
type peekedConn struct {
	net.Conn

	first []byte
}

func (c *peekedConn) Read(into []byte) (int, error) {
	if len(c.first) == 0 {
		return c.Conn.Read(into)
	}
	n := copy(into, c.first)
	c.first = c.first[n:]
	return n, nil
}
