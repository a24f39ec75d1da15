package rpc

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"
)

// presenceRig is a planner's server with no services, and a client of it.
type presenceRig struct {
	*testing.T

	server    *Server
	client    ClientOptions
	address   string
	stop      func()
	confirmed chan time.Time
}

func servePresences(t *testing.T, listener net.Listener) *presenceRig {
	options := NewServerOptions(Planner)
	options.Insecure = true
	server, err := NewServer(options)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.ServeGRPC(ctx, listener)) })
	r := &presenceRig{T: t, server: server, client: options.ClientOptions, address: listener.Addr().String(), stop: func() { cancel(); serving.Wait() }}
	r.confirmed = make(chan time.Time, 100)
	t.Cleanup(r.stop)
	return r
}

func servePresencesInMemory(t *testing.T) *presenceRig {
	listener := bufconn.Listen(1 << 10)
	r := servePresences(t, listener)
	r.address, r.client.Dialer = "127.0.0.1:1", func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	return r
}

func (r *presenceRig) open() *Presence {
	p, err := r.client.OpenPresence(r.Context(), r.address)
	require.NoError(r, err)
	r.Cleanup(p.Close)
	return p
}

func (r *presenceRig) find(p *Presence) *HeldPresence {
	return FindPresence(r.server.connections.TagConn(r.Context(), nil), p.ID[:])
}

// claim does what a report with the sequence number 1 does. Each time that is confirmed is sent to confirmed.
func (r *presenceRig) claim(p *Presence) *HeldPresence {
	held := r.find(p)
	held.Expect(Heartbeats{Key: slices.Clone(p.Key[:]), Sequence: 1, Confirm: func(at time.Time) bool { r.confirmed <- at; return true }})
	return held
}

func TestASocketIsSeenToEndOnBothSides(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := servePresences(t, listener)
	leaving, staying := r.open(), r.open()
	left, stayed := r.claim(leaving), r.claim(staying)
	assert.Less(t, left.Number, stayed.Number)
	staying.EndTurn()
	staying.Heartbeat(1)
	leaving.Close()
	require.Eventually(t, func() bool { return !left.IsOpen() && stayed.sweep() && len(r.confirmed) == 1 }, time.Minute, time.Millisecond)
	assert.True(t, stayed.IsOpen())

	r.stop()
	assert.False(t, staying.AwaitRequest())
	assert.False(t, stayed.IsOpen())
}

func TestOnlyAClaimedConnectionIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := servePresencesInMemory(t)
		claimed, unclaimed, closed := r.open(), r.open(), r.open()
		held, began := r.claim(claimed), time.Now()
		r.claim(closed)
		closed.Close()
		assert.False(t, unclaimed.AwaitRequest())
		assert.Equal(t, connectionTimeout+sweepInterval, time.Since(began))
		time.Sleep(time.Hour)
		assert.True(t, held.IsOpen())
		assert.Nil(t, r.find(unclaimed))
		assert.Nil(t, r.find(closed))
	})
}

func TestOnlyAFreshHeartbeatWithTheRightKeyCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := servePresencesInMemory(t)
		p := r.open()
		held := r.claim(p)
		time.Sleep(time.Minute + time.Second) // The turn ends late, so that its byte comes just before a heartbeat.
		p.EndTurn()
		first, sent := newHeartbeat(p.Key[:], 1, 0), time.Now()
		p.write(first[:5])
		assert.True(t, held.IsOpen())
		p.write(first[5:])
		assert.WithinRange(t, <-r.confirmed, sent.Add(-sweepInterval), sent)

		p.heartbeats = 0
		p.Heartbeat(1)
		assert.True(t, p.AwaitRequest(), "it was replayed")
		p.heartbeats, p.Key[0] = 2, p.Key[0]+1
		p.Heartbeat(1)
		assert.True(t, p.AwaitRequest(), "it has another key")
		p.Key[0]--
		p.Heartbeat(1)
		<-r.confirmed

		time.Sleep(maxHeartbeatAge)
		p.Heartbeat(1)
		assert.True(t, p.AwaitRequest(), "the report is too old")
		assert.Empty(t, r.confirmed)
	})
}

func TestProbesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := servePresencesInMemory(t)
		admitted, began := make(chan *Presence, 50*maxTurns), time.Now()
		for range cap(admitted) {
			go func() { admitted <- r.open() }()
		}
		admittedAfter := func(wait time.Duration) int {
			time.Sleep(time.Until(began.Add(wait)))
			synctest.Wait()
			return len(admitted)
		}
		require.Equal(t, maxTurns, admittedAfter(0))
		(<-admitted).EndTurn()
		assert.Equal(t, maxTurns, admittedAfter(0), "one turn has ended, and another has begun")
		assert.Equal(t, 2*maxTurns, admittedAfter(turnLength))
		assert.Equal(t, cap(admitted)-1, admittedAfter(maxTurnWait), "clients that never end their turns shut nobody out")
	})
}

func TestPostponedTurnsBeginWhenResumedOrAfterAWhile(t *testing.T) {
	for resumeAfter, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: maxPostponement} {
		synctest.Test(t, func(t *testing.T) {
			r, began := servePresencesInMemory(t), time.Now()
			defer time.AfterFunc(resumeAfter, r.server.PostponeTurns()).Stop()
			r.open()
			assert.Equal(t, want, time.Since(began))
		})
	}
}

func TestAWrongGreetingOrAnIDInUseIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := servePresencesInMemory(t)
		first := r.open()
		for _, greeting := range []string{"nodemuster presence 2\n0123456789abcdef", presenceGreeting + string(first.ID[:]), "n", ""} {
			conn, err := r.client.connect(t.Context(), r.address)
			require.NoError(t, err)
			_, err = io.WriteString(conn, greeting)
			require.NoError(t, err)
			answer, err := io.ReadAll(conn)
			require.NoError(t, err)
			assert.Empty(t, answer)
		}
	})
}
