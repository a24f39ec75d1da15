package rpc

import (
	"context"
	"io"
	"maps"
	"net"
	"sync"
	"time"
)

const (
	// maxTurns is how many clients may be making their first call at once. A turn ends after turnLength even if the
	// client has not ended it. No client waits for longer than maxTurnWait, so idle connections cannot shut probes out.
	maxTurns        = 32
	turnLength      = time.Second
	maxTurnWait     = 20 * time.Second
	maxPostponement = 5 * time.Second

	// sweepInterval is how often every connection is polled.
	sweepInterval = 5 * time.Second
)

// presences holds the server's end of each presence connection.
type presences struct {
	turns chan struct{}

	mu sync.Mutex
	// held is nil once the server has stopped.
	held map[PresenceID]*HeldPresence
}

func newPresences() *presences {
	return &presences{turns: make(chan struct{}, maxTurns), held: map[PresenceID]*HeldPresence{}}
}

// PostponeTurns keeps probes that connect from reporting, until resume is called or maxPostponement has passed. It must be
// called before the server serves.
func (s *Server) PostponeTurns() (resume func()) {
	turns := s.connections.presences.turns
	for range maxTurns {
		turns <- struct{}{}
	}
	resume = sync.OnceFunc(func() {
		for range maxTurns {
			<-turns
		}
	})
	time.AfterFunc(maxPostponement, resume)
	return resume
}

// FindPresence returns the presence connection that a call names, or nil.
func FindPresence(call context.Context, id []byte) *HeldPresence {
	if len(id) != len(PresenceID{}) {
		return nil
	}
	all := call.Value(connectionKey{}).(taggedConnection).presences
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.held[PresenceID(id)]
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
	p := &HeldPresence{Number: number, conn: conn, admitted: time.Now(), drainedAt: time.Now(), inTurn: true}
	if !all.add(PresenceID(rest[len(presenceGreeting)-1:]), p) {
		_ = conn.Close()
		return
	}
	// If either of these fails because the connection has ended, the next poll finds that out.
	_ = conn.SetDeadline(time.Now().Add(turnLength))
	_, _ = conn.Write([]byte{reportNow})
	n, _ := conn.Read(make([]byte, 1))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inTurn, p.turnEnded = false, n == 1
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

// run sweeps the connections until ctx ends, and then closes them.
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
	held := maps.Clone(all.held)
	all.mu.Unlock()
	for id, p := range held {
		if !p.sweep() {
			_ = p.conn.Close()
			all.mu.Lock()
			delete(all.held, id)
			all.mu.Unlock()
		}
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
