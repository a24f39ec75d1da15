package rpc

import (
	"crypto/hmac"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// maxHeartbeatAge is the longest that heartbeats can stand for a report. The probe must then report again, which has its
// token reviewed.
const maxHeartbeatAge = time.Hour

// HeldPresence is the server's end of a presence connection. No goroutine waits on it, because 5,000 stacks would be a
// fifth of the planner's memory. It is polled instead.
type HeldPresence struct {
	// Number is higher for a connection of either kind that was accepted later.
	Number uint64

	conn     net.Conn
	admitted time.Time

	mu sync.Mutex
	// inTurn is set while admit is reading from the connection. turnEnded is set once turnEnds has been read.
	inTurn, turnEnded, closed bool
	// expected is zero until a checked caller has named the connection.
	expected      Heartbeats
	expectedUntil time.Time
	// partial has the first filled bytes of the next heartbeat, and count is how many came before it.
	partial heartbeat
	filled  int
	count   uint64
	// drainedAt is when there was last nothing more to read.
	drainedAt time.Time
	// These are what the heartbeats since the last sweep have said. heardAfter is a time before the latest good one arrived.
	heardAfter             time.Time
	unanswered, mismatched bool
}

// Heartbeats says which heartbeats to expect on a connection, and what to do about them.
type Heartbeats struct {
	Key      []byte
	Sequence uint64
	// Confirm is called within seconds of a heartbeat, with a time at which the report is known to have held. If it returns
	// false, the client is asked to report again.
	Confirm func(at time.Time) bool
}

// Expect is called for each report that names the connection. The server closes a connection that none does.
func (p *HeldPresence) Expect(heartbeats Heartbeats) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if heartbeats.Sequence < p.expected.Sequence {
		return
	}
	p.poll()
	// The jitter spreads out the reports of probes that all connected at once.
	p.expected, p.expectedUntil = heartbeats, time.Now().Add(maxHeartbeatAge-rand.N(maxHeartbeatAge/3))
	p.heardAfter, p.mismatched = time.Time{}, false
}

// IsOpen reports whether the client is still connected. It does not wait.
func (p *HeldPresence) IsOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.poll()
	return !p.closed
}

// sweep acts on the heartbeats that have arrived, and reports whether the connection is worth keeping.
func (p *HeldPresence) sweep() bool {
	p.mu.Lock()
	p.poll()
	confirm, heardAfter, unanswered, mismatched, closed := p.expected.Confirm, p.heardAfter, p.unanswered, p.mismatched, p.closed
	p.heardAfter, p.unanswered, p.mismatched = time.Time{}, false, false
	p.mu.Unlock()
	switch {
	case closed:
		return false
	case confirm == nil:
		return time.Since(p.admitted) <= connectionTimeout
	case mismatched || !heardAfter.IsZero() && !confirm(heardAfter):
		return p.answer(reportNow)
	default:
		return !unanswered || p.answer(heard)
	}
}

// RequestReport asks the client to report again. If the connection has failed, the next sweep finds that out.
func (p *HeldPresence) RequestReport() { p.answer(reportNow) }

// answer can be made to wait only by a client that never reads, which is then dropped.
func (p *HeldPresence) answer(message byte) bool {
	_ = p.conn.SetWriteDeadline(time.Now().Add(turnLength))
	_, err := p.conn.Write([]byte{message})
	return err == nil
}

// poll reads what has arrived. The caller holds the lock.
func (p *HeldPresence) poll() {
	const mostReads = 64 // A client that keeps on sending must not hold up the caller.
	for i := 0; i < mostReads && !p.inTurn && !p.closed; i++ {
		into, now := p.partial[p.filled:], time.Now()
		if !p.turnEnded {
			into = into[:1]
		}
		switch n, open := readWithoutWaiting(p.conn, into); {
		case !open:
			p.closed = true
		case n == 0:
			p.drainedAt = now
			return
		case !p.turnEnded:
			p.turnEnded = true
		default:
			if p.filled += n; p.filled == len(p.partial) {
				p.checkHeartbeat()
			}
		}
	}
}

func (p *HeldPresence) checkHeartbeat() {
	want := newHeartbeat(p.expected.Key, p.expected.Sequence, p.count)
	p.filled, p.count, p.unanswered = 0, p.count+1, true
	if hmac.Equal(p.partial[:], want[:]) && len(p.expected.Key) > 0 && time.Now().Before(p.expectedUntil) {
		p.heardAfter = p.drainedAt
	} else {
		p.mismatched = true
	}
}

func readWithoutWaiting(conn net.Conn, into []byte) (n int, open bool) {
	socket, isSocket := conn.(syscall.Conn)
	if !isSocket { // An in-memory connection looks at its buffer before its deadline, which a socket does not.
		_ = conn.SetReadDeadline(time.Now())
		n, err := conn.Read(into)
		return n, err == nil || os.IsTimeout(err)
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			n, err = syscall.Read(int(fd), into) //nolint:gosec // A file descriptor fits an int.
			open = n > 0 || errors.Is(err, syscall.EAGAIN)
		})
	}
	return max(n, 0), open
}
