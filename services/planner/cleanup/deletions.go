package cleanup

import (
	"iter"
	"slices"
	"time"

	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
)

// deletion is a target, or one of its pods, that is to be deleted.
type deletion struct {
	*entry

	pod *decide.Pod
	// at is zero for a pod, which does not wait.
	at time.Time
	// held says why it is held back, if it is.
	held string
}

// deletions lists what is to be deleted on account of one entry. Others are all the other policies.
func (l *ledger) deletions(e *entry, pods podIndex, others iter.Seq[*ledger], now time.Time) (found []deletion) {
	for _, pod := range pods.byOwner[e.target.UID] {
		if l.policy.Reaps(e.target, e.decision, pod) {
			found = append(found, deletion{entry: e, pod: pod, held: l.whyPodsWait(e, now)})
		}
	}
	if at := l.policy.Admit(&l.census, e.decision, now).At; !at.IsZero() {
		held := l.whyHeld(e, others, at, now)
		if held != "" {
			at = l.policy.Due(&l.census, e.decision) // Unlike Admit's time, this is the same after a restart.
		}
		found = append(found, deletion{entry: e, at: at, held: held})
	}
	return found
}

const tooManyMissing = "too many nodes are missing"

func (l *ledger) whyPodsWait(e *entry, now time.Time) string {
	switch {
	case l.policy.Holds(&l.census):
		return tooManyMissing
	case now.Before(l.policy.RecoveryEnds(&l.census, e.decision)):
		return "nodes are returning"
	default:
		return ""
	}
}

// whyHeld says what keeps a target from being deleted when it is due, if anything does.
func (l *ledger) whyHeld(e *entry, others iter.Seq[*ledger], due, now time.Time) string {
	if l.policy.Holds(&l.census) {
		return tooManyMissing
	}
	at := now
	if due.After(now) {
		at = due
	}
	var objections []string
	for other := range others {
		if why := other.objection(e.target, at); why != "" {
			objections = append(objections, "CleanupPolicy "+other.name+" "+why)
		}
	}
	if len(objections) > 0 {
		return slices.Min(objections)
	}
	if until := l.policy.RecheckEnds(e.decision, due, l.watchedSince); now.Before(until) {
		return "it was already due when the planner began to watch it, so its node has until " + until.UTC().Format(time.RFC3339) + " to return"
	}
	return ""
}

// objection says why this policy would not let another delete a target at that time, if it would not.
// Its record on the target is what counts, so that the protection outlasts a typo, a missing right and a restart.
func (l *ledger) objection(target *decide.Target, at time.Time) string {
	hasRecord, e := slices.Contains(target.OtherPolicies, l.name), l.byUID[target.UID]
	judges := e != nil && l.listed && (e.decision.State == decide.Bound || e.decision.State == decide.Stale)
	switch {
	case judges && (hasRecord || l.policy.Enforces()) && !l.wouldDelete(e, at):
		return "keeps it longer"
	case !judges && hasRecord:
		return "has bound it, and now fails or no longer selects it: correct that policy, or remove its annotation"
	default:
		return ""
	}
}

func (l *ledger) wouldDelete(e *entry, at time.Time) bool {
	admission := l.policy.Admit(&l.census, e.decision, at)
	return admission.Now && !at.Before(l.policy.RecheckEnds(e.decision, admission.At, l.watchedSince))
}

// blockedPods returns an entry's dead pods that only other parties' finalizers keep.
func (l *ledger) blockedPods(e *entry, pods podIndex) (blocked []*decide.Pod) {
	for _, pod := range pods.byOwner[e.target.UID] {
		if l.policy.IsBlocked(e.target, e.decision, pod) {
			blocked = append(blocked, pod)
		}
	}
	return blocked
}

func (l *ledger) explainPod(e *entry, pod *decide.Pod) decide.Note {
	return l.policy.ExplainPod(describe(l.ref(e.target)), e.decision, pod)
}
