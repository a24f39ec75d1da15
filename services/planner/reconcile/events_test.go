package reconcile_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

var node, volume = &pb.ObjectRef{Kind: "Node"}, &pb.ObjectRef{Kind: "PersistentVolume"}

func newRecorder(leading bool) *reconcile.EventRecorder {
	return reconcile.NewEventRecorder(reconcile.NewQueue(reconcile.DefaultWindow), func() bool { return leading })
}

// take returns the reasons of the Events that the EventRecorder lets out now.
func take(r *reconcile.EventRecorder) (reasons []string) {
	for action := r.Take(""); action != nil; action = r.Take("") {
		reasons = append(reasons, action.GetEvent().GetReason())
	}
	return reasons
}

func TestAFloodNeitherDelaysNorDisplacesWhatMattersMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder(true)
		for range 4000 {
			r.Normal(volume, "Bound", "")
		}
		r.Normal(node, "GateOpened", "")
		r.Warning(volume, "Blocked", "")
		r.Warning(node, "GateClosed", "")
		assert.Equal(t, []string{"GateClosed", "Blocked", "GateOpened", "Bound"}, take(r)[:4])

		for range 4000 {
			r.Warning(volume, "Blocked", "")
		}
		r.Warning(node, "GateClosed", "")
		time.Sleep(time.Second)
		assert.Equal(t, append([]string{"GateClosed"}, slices.Repeat([]string{"Blocked"}, 19)...), take(r))
	})
}

func TestTheBacklogIsBoundedAndKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder(true)
		var recorded, sent []string
		for i := range 2500 {
			recorded = append(recorded, fmt.Sprint("Reason", i))
			r.Normal(volume, recorded[i], "")
		}
		for range 200 {
			sent = append(sent, take(r)...)
			time.Sleep(time.Second)
		}
		assert.Equal(t, recorded[:2000], sent)
	})
}

func TestAnEventKeepsTheTimeAtWhichItHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, happened := newRecorder(true), time.Now()
		r.Normal(node, "GateOpened", "")
		time.Sleep(time.Minute)
		assert.WithinDuration(t, happened, r.Take("").GetEvent().GetTime().AsTime(), 0)
	})
}

func TestAFollowerDropsItsEvents(t *testing.T) {
	r := newRecorder(false)
	r.Warning(node, "GateClosed", "")
	assert.Empty(t, take(r))
}
