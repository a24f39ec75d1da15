package nic

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
)

type termUntil time.Time

func (termUntil) Context() context.Context { return context.Background() }
func (t termUntil) Until() time.Time       { return time.Time(t) }

// caller is the provisioner of the node "a".
type caller struct {
	*Adapters

	closed   bool
	session  inventory.Session
	latest   *pb.AdapterReport
	requests atomic.Int32
}

func (c *caller) IsOpen() bool { return !c.closed }

// report sends a report on which the node's decision asks for the given changes, and returns the answer.
func (c *caller) report(decided []*pb.AdapterChange) []*pb.AdapterChange {
	c.session = inventory.Session{Order: 1, Connection: c, Sequence: c.session.Sequence + 1}
	c.latest = &pb.AdapterReport{Adapters: []*pb.Adapter{{PciAddress: "0000:3b:00.0"}}}
	c.Report("a", c.latest, c.session)
	c.Decided("a", c.latest, decided)
	return c.Answer("a", c.session, func() { c.requests.Add(1) })
}

var oneChange = []*pb.AdapterChange{{PciAddress: "0000:3b:00.0"}}

func TestOnlyTheLeaderAsksForAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &caller{Adapters: NewAdapters()}
		require.Empty(t, c.report(oneChange))
		require.True(t, c.Confirm("a", c.session, time.Now()))

		c.Lead(termUntil(time.Now().Add(10 * time.Second)))
		c.Decided("a", c.latest, oneChange)
		synctest.Wait()
		require.EqualValues(t, 1, c.requests.Load(), "the provisioner is called once")
		require.False(t, c.Confirm("a", c.session, time.Now()), "and again at its next heartbeat, in case that was lost")
		require.Equal(t, oneChange, c.report(oneChange))
		require.Equal(t, "Busy", c.Facts("a").Report.GetAdapters()[0].GetProblem().GetReason())

		time.Sleep(10 * time.Second) // The process was paused until its Lease ran out.
		require.Empty(t, c.report(oneChange))
	})
}

func TestAChangeCountsOnlyForTheReportThatItWasDecidedOn(t *testing.T) {
	c := &caller{Adapters: NewAdapters()}
	c.Lead(termUntil(time.Now().Add(time.Hour)))
	c.report(nil)
	earlier, earlierSession := c.latest, c.session
	c.report(nil)
	c.Decided("a", earlier, oneChange)
	require.Empty(t, c.Answer("a", c.session, nil))

	c.Decided("a", c.latest, oneChange)
	c.Report("a", earlier, earlierSession)
	require.Same(t, c.latest, c.Facts("a").Report, "a report that was delayed is ignored")
	require.Empty(t, c.Answer("a", earlierSession, nil))

	c.closed = true
	require.Equal(t, node.AdapterFacts{}, c.Facts("a"))
}
