package fleet

import (
	"log/slog"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
)

// write is where a node's patch stands.
type write struct {
	// wanted is when the decision first called for the patch.
	wanted   time.Time
	inFlight *pb.NodeAction
	// awaited is a version that the executor has seen and the cache has yet to show.
	awaited string
	// gone is set when the executor found no such Node and the cache still has it.
	gone bool
	// doubted is when a patch last failed in a way that leaves open whether it landed.
	doubted time.Time
	// failure is the last result, if that was a fault.
	failure *pb.ApplyResponse
}

// observe notes a new version in the cache.
func (w *write) observe(earlier, next *decide.Node) {
	if earlier.GetResourceVersion() == next.GetResourceVersion() {
		return
	}
	w.gone = false
	if !kube.IsOlder(next.GetResourceVersion(), w.awaited) {
		w.awaited = ""
	}
}

func (w *write) mayLand() bool { return w.inFlight != nil || !w.doubted.IsZero() }

// unsettled reports whether the Node may differ from the cache because of us.
func (w *write) unsettled() bool { return w.mayLand() || w.awaited != "" }

func (f *Fleet) schedule(n *node, decision *decide.Decision, now time.Time) {
	switch {
	case n.write.inFlight != nil || n.write.awaited != "" || n.write.gone:
		// The result, or the version awaited, brings the node back here.
	case decision.Writes():
		if n.write.wanted.IsZero() {
			n.write.wanted = now
		}
		f.config.Queue.Submit(f, n.name, laneFor(decision))
	default:
		n.write.wanted, n.write.failure = time.Time{}, nil
		f.config.Queue.Withdraw(f, n.name)
	}
}

// laneFor puts closing a gate first, and opening one ahead of a rollout only when that is a recovery.
func laneFor(decision *decide.Decision) dispatch.Lane {
	lane := dispatch.Bulk
	for _, verdict := range decision.Verdicts {
		switch gate := verdict.Gate; {
		case verdict.Rule.DryRun:
		case gate.Adds && (gate.Trips || gate.Tripped):
			return dispatch.Urgent
		case gate.Adds, gate.Removes && gate.Tripped:
			lane = dispatch.Prompt
		}
	}
	return lane
}

// Take implements dispatch.Source. It decides afresh, budgets included.
func (f *Fleet) Take(name string) *pb.Action {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[name]
	if n == nil || n.Node == nil || n.write.awaited != "" || n.write.gone {
		return nil
	}
	decision := f.replan(n)
	if n.write.inFlight = decision.Action(); n.write.inFlight == nil {
		return nil
	}
	f.reserve(n, decision) // A slot that was given up after a failure is taken again.
	return &pb.Action{Kind: &pb.Action_Node{Node: n.write.inFlight}}
}

// Done implements dispatch.Source.
func (f *Fleet) Done(name string, result *pb.ApplyResponse) {
	action, wanted := f.land(name, result)
	switch {
	case action == nil:
	case dispatch.Failed(result):
		slog.Warn("cannot change a node", "node", name, "changes", describe(action), "error", result.GetMessage())
	case result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED:
		f.latency.Observe(time.Since(wanted).Seconds())
		slog.Info("changed a node", "node", name, "changes", describe(action))
	}
}

// land returns the action that the result is for, or nil if its Node has been deleted since.
func (f *Fleet) land(name string, result *pb.ApplyResponse) (action *pb.NodeAction, wanted time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[name]
	if n == nil || n.write.inFlight == nil {
		return nil, wanted
	}
	w := &n.write
	action, wanted = w.inFlight, w.wanted
	w.inFlight, w.failure, w.gone = nil, nil, result.GetOutcome() == pb.Outcome_OUTCOME_GONE
	if kube.IsOlder(n.Node.GetResourceVersion(), result.GetResourceVersion()) {
		w.awaited = result.GetResourceVersion()
	}
	if dispatch.Failed(result) {
		w.failure = result
	}
	if result.GetUncertain() {
		w.doubted = time.Now()
	}
	if result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED {
		// A doubtful patch names a version from before this one, so it can no longer land.
		w.doubted, w.wanted = time.Time{}, time.Time{}
	}
	if w.awaited == "" || w.failure != nil {
		f.work.Add(name)
	}
	return action, wanted
}
