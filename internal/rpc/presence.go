package rpc

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"
)

// A planner must know which probes are alive, and a probe must know at once when its planner restarts. An idle gRPC
// connection would tell them, but costs the planner 30 to 60 KiB. So a probe keeps a presence connection instead, which
// is plain TCP to the same port and costs under 1 KiB. It opens a gRPC connection only to send a report.
//
// The whole exchange on a presence connection is:
//
//  1. The probe sends presenceGreeting and a random PresenceID.
//  2. The planner sends reportNow when it has room for another gRPC connection, so that a new planner is not swamped.
//  3. The probe reports over gRPC, naming the PresenceID and a secret key, and then sends turnEnds.
//  4. The probe sends heartbeats. The planner answers each with heard, or with reportNow if it needs the report again.
//
// A provisioner keeps one in the same way. The planner also sends it reportNow when it has a change for it to make.
//
// Nothing on it is secret. It counts only once a checked caller has named it, and a heartbeat only if it was made with
// that caller's key.
const (
	// The greeting starts unlike TLS and HTTP/2. With the id it is longer than HTTP/2's preface, so that a server which
	// does not know it refuses it at once.
	presenceGreeting = "nodemuster presence 1\n"
	reportNow        = 'R'
	turnEnds         = 'E'
	heard            = 'H'
)

// answerTimeout is how long a heartbeat may go unanswered. It must be shorter than the time between heartbeats.
const answerTimeout = 25 * time.Second

// PresenceID identifies one presence connection.
type PresenceID [16]byte

// heartbeat says that a report still holds. Each is different, so that none can be replayed.
type heartbeat [16]byte

// newHeartbeat takes the report's sequence number, and the number of earlier heartbeats on the connection.
func newHeartbeat(key []byte, sequence, earlier uint64) heartbeat {
	digest := hmac.New(sha256.New, key)
	digest.Write(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, sequence), earlier))
	return heartbeat(digest.Sum(nil))
}

// ErrNoPresence means that something listens at the address but takes no presence connections, as is the case with a
// proxy that speaks only HTTP/2.
var ErrNoPresence = errors.New("the server takes no presence connections")

// Presence is the client's end of a presence connection.
type Presence struct {
	ID PresenceID
	// Key signs the heartbeats. It must be sent only over gRPC.
	Key [32]byte

	conn       net.Conn
	heartbeats uint64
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
	_, _ = rand.Read(p.Key[:])
	var answer [1]byte
	if _, err = conn.Write(append([]byte(presenceGreeting), p.ID[:]...)); err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	switch {
	case !keepOpen():
		return nil, ctx.Err()
	case err != nil || answer[0] != reportNow:
		p.Close()
		return nil, ErrNoPresence
	default:
		return p, nil
	}
}

// EndTurn tells the server that the first call is over, whatever its result. It must come before any heartbeat.
func (p *Presence) EndTurn() { p.write([]byte{turnEnds}) }

// Heartbeat tells the server that the report with a sequence number still holds.
func (p *Presence) Heartbeat(sequence uint64) {
	beat := newHeartbeat(p.Key[:], sequence, p.heartbeats)
	p.heartbeats++
	_ = p.conn.SetReadDeadline(time.Now().Add(answerTimeout))
	p.write(beat[:])
}

// write closes a connection that has failed, which AwaitRequest then reports.
func (p *Presence) write(message []byte) {
	_ = p.conn.SetWriteDeadline(time.Now().Add(connectionTimeout))
	if _, err := p.conn.Write(message); err != nil {
		p.Close()
	}
}

// AwaitRequest returns true when the server asks for a report. It returns false when either side has closed the
// connection, or a heartbeat has gone unanswered.
func (p *Presence) AwaitRequest() bool {
	for answer := make([]byte, 1); ; {
		if _, err := io.ReadFull(p.conn, answer); err != nil {
			return false
		}
		if _ = p.conn.SetReadDeadline(time.Time{}); answer[0] == reportNow {
			return true
		}
	}
}

// Close ends the connection.
func (p *Presence) Close() { _ = p.conn.Close() }
