package rpc

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// maxTurns is how many clients may be making their first call at once. A turn ends after turnLength even if the
	// client has not ended it. No client waits for longer than maxTurnWait, so idle connections cannot shut probes out.
	maxTurns    = 32
	turnLength  = time.Second
	maxTurnWait = 20 * time.Second

	sweepInterval = 10 * time.Second
)

// presences holds the server's end of each presence connection. No goroutine waits on one, because 5,000 stacks would
// be a fifth of the planner's memory. The kernel is asked instead, when someone wants to know.
type presences struct {
	turns chan struct{}

	mu sync.Mutex
	// held is nil once the server has stopped.
	held map[PresenceID]*HeldPresence
}

// HeldPresence is the server's end of a presence connection.
type HeldPresence struct {
	// Number is higher for a connection of either kind that was accepted later.
	Number uint64

	conn     net.Conn
	admitted time.Time
	// claimed is set once a checked caller has named the connection. inTurn is set while admit is reading from it.
	claimed, inTurn atomic.Bool
}

func newPresences() *presences {
	return &presences{turns: make(chan struct{}, maxTurns), held: map[PresenceID]*HeldPresence{}}
}

// ClaimPresence returns the presence connection that a call names, or nil. The server closes one that no call claims.
func ClaimPresence(call context.Context, id []byte) *HeldPresence {
	if len(id) != len(PresenceID{}) {
		return nil
	}
	all := call.Value(connectionKey{}).(taggedConnection).presences
	all.mu.Lock()
	defer all.mu.Unlock()
	p := all.held[PresenceID(id)]
	if p != nil {
		p.claimed.Store(true)
	}
	return p
}

// IsOpen reports whether the client is still connected. It does not wait.
func (p *HeldPresence) IsOpen() bool {
	if p.inTurn.Load() {
		return true
	}
	// The only byte that may still arrive is a late turnEnds, so a second read says how the connection stands.
	return isIdle(p.conn) || isIdle(p.conn)
}

// isIdle reads a byte from a connection, and reports whether the read would have had to wait.
func isIdle(conn net.Conn) (idle bool) {
	socket, isSocket := conn.(syscall.Conn)
	if !isSocket { // An in-memory connection looks at its buffer before its deadline, which a socket does not.
		_ = conn.SetReadDeadline(time.Now())
		_, err := conn.Read(make([]byte, 1))
		return os.IsTimeout(err)
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, err := syscall.Read(int(fd), make([]byte, 1)) //nolint:gosec // A file descriptor fits an int.
			idle = errors.Is(err, syscall.EAGAIN)
		})
	}
	return idle
}

// admit takes over a connection that has sent the first byte of the greeting, and returns once it has had its turn.
func (all *presences) admit(ctx context.Context, conn net.Conn, number uint64) {
	var rest [len(presenceGreeting) - 1 + len(PresenceID{})]byte
	if _, err := io.ReadFull(conn, rest[:]); err != nil || string(rest[:len(presenceGreeting)-1]) != presenceGreeting[1:] {
		_ = conn.Close()
		return
	}
	select {
	case all.turns <- struct{}{}:
		defer func() { <-all.turns }()
	case <-time.After(maxTurnWait):
	case <-ctx.Done():
	}
	p := &HeldPresence{Number: number, conn: conn, admitted: time.Now()}
	p.inTurn.Store(true)
	defer p.inTurn.Store(false)
	if !all.add(PresenceID(rest[len(presenceGreeting)-1:]), p) {
		_ = conn.Close()
		return
	}
	// If either of these fails because the connection has ended, IsOpen finds that out.
	_ = conn.SetDeadline(time.Now().Add(turnLength))
	_, _ = conn.Write([]byte{turnBegins})
	_, _ = conn.Read(make([]byte, 1))
	_ = conn.SetDeadline(time.Time{})
}

func (all *presences) add(id PresenceID, p *HeldPresence) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.held == nil || all.held[id] != nil {
		return false
	}
	all.held[id] = p
	return true
}

// run closes the connections that have ended or that nobody has claimed, and all the rest when ctx ends.
func (all *presences) run(ctx context.Context) {
	for {
		select {
		case <-time.After(sweepInterval):
			all.sweep()
		case <-ctx.Done():
			all.closeAll()
			return
		}
	}
}

func (all *presences) sweep() {
	all.mu.Lock()
	ids := slices.Collect(maps.Keys(all.held))
	all.mu.Unlock()
	for _, id := range ids {
		all.mu.Lock()
		if p := all.held[id]; !p.IsOpen() || !p.claimed.Load() && time.Since(p.admitted) > connectionTimeout {
			_ = p.conn.Close()
			delete(all.held, id)
		}
		all.mu.Unlock()
	}
}

func (all *presences) closeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, p := range all.held {
		_ = p.conn.Close()
	}
	all.held = nil
}
