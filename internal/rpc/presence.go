package rpc

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"time"
)

// A planner must know which probes are alive, and a probe must know at once when its planner restarts. An idle gRPC
// connection would tell them, but costs the planner 30 to 60 KiB. So a probe keeps a presence connection instead: plain
// TCP to the same port, which carries no data and costs under 1 KiB. It opens a gRPC connection only to make a call.
//
// The whole exchange on a presence connection is:
//
//  1. The probe sends presenceGreeting and a random PresenceID.
//  2. The planner sends turnBegins when it has room for another gRPC connection, so a new planner is not swamped.
//  3. The probe makes its first call, in which it names the PresenceID, and then sends turnEnds.
//
// Nothing on it is secret or is trusted. It counts only once a checked caller has named it.
const (
	// The greeting starts unlike TLS and HTTP/2. With the id it is longer than HTTP/2's preface, so that a server which
	// does not know it refuses it at once.
	presenceGreeting = "nodemuster presence 1\n"
	turnBegins       = 'B'
	turnEnds         = 'E'
)

// PresenceID identifies one presence connection.
type PresenceID [16]byte

// ErrNoPresence means that something listens at the address but takes no presence connections, as is the case with a
// proxy that speaks only HTTP/2.
var ErrNoPresence = errors.New("the server takes no presence connections")

// Presence is the client's end of a presence connection.
type Presence struct {
	ID   PresenceID
	conn net.Conn
}

// OpenPresence opens a presence connection, and waits until the server is ready for the first call.
func (o *ClientOptions) OpenPresence(ctx context.Context, address string) (*Presence, error) {
	if err := o.Check(address); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, maxTurnWait+10*time.Second)
	defer cancel()
	conn, err := o.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	p, keepOpen := &Presence{conn: conn}, context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, _ = rand.Read(p.ID[:])
	var answer [1]byte
	if _, err = conn.Write(append([]byte(presenceGreeting), p.ID[:]...)); err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	switch {
	case !keepOpen():
		return nil, ctx.Err()
	case err != nil || answer[0] != turnBegins:
		p.Close()
		return nil, ErrNoPresence
	default:
		return p, nil
	}
}

// EndTurn tells the server that the first call is over, whatever its result.
func (p *Presence) EndTurn() {
	_, _ = p.conn.Write([]byte{turnEnds}) // If the connection has ended, AwaitEnd says so.
}

// AwaitEnd returns when either side has closed the connection, or TCP's keepalive has found it dead.
func (p *Presence) AwaitEnd() { _, _ = p.conn.Read(make([]byte, 1)) }

// Close ends the connection.
func (p *Presence) Close() { _ = p.conn.Close() }
