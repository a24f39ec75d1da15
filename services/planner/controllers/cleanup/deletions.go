package cleanup

import (
	"iter"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
)

// deletion is a target, or one of its pods, that is to be deleted.
type deletion struct {
	*entry

	pod *cleanup.Pod
	// at is zero for a pod, which does not wait.
	at time.Time
	// held says why it is held back, if it is.
	held string
}

// deletions lists what is to be deleted on account of one entry. Others are all the other policies.
func (s *targetSet) deletions(e *entry, pods podIndex, others iter.Seq[*targetSet], now time.Time) (found []deletion) {
	for _, pod := range pods.byOwner[e.target.UID] {
		if s.policy.Reaps(e.target, e.decision, pod) {
			found = append(found, deletion{entry: e, pod: pod, held: s.whyPodsWait(e, now)})
		}
	}
	if at := s.policy.Admit(&s.totals, e.decision, now).At; !at.IsZero() {
		held := s.whyHeld(e, others, at, now)
		if held != "" {
			at = s.policy.Due(&s.totals, e.decision) // Unlike Admit's time, this is the same after a restart.
		}
		found = append(found, deletion{entry: e, at: at, held: held})
	}
	return found
}

const tooManyMissing = "too many nodes are missing"

func (s *targetSet) whyPodsWait(e *entry, now time.Time) string {
	switch {
	case s.policy.Holds(&s.totals):
		return tooManyMissing
	case now.Before(s.policy.RecoveryEnds(&s.totals, e.decision)):
		return "nodes are returning"
	default:
		return ""
	}
}

// whyHeld says what keeps a target from being deleted when it is due, if anything does.
func (s *targetSet) whyHeld(e *entry, others iter.Seq[*targetSet], due, now time.Time) string {
	if s.policy.Holds(&s.totals) {
		return tooManyMissing
	}
	if e.decision.RenamedTo != "" {
		return "its machine is now node " + e.decision.RenamedTo + ", so its data is still there"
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
	if until := s.policy.RecheckEnds(e.decision, due, s.watchedSince); now.Before(until) {
		return "it was already due when the planner began to watch it, so its node has until " + until.UTC().Format(time.RFC3339) + " to return"
	}
	return ""
}

// objection says why this policy would not let another delete a target at that time, if it would not.
// Its record on the target is what counts, so that the protection outlasts a typo, a missing right and a restart.
func (s *targetSet) objection(target *cleanup.Target, at time.Time) string {
	hasRecord, e := slices.Contains(target.OtherPolicies, s.name), s.byUID[target.UID]
	judges := e != nil && s.targetsState.Current() && (e.decision.State == cleanup.Bound || e.decision.State == cleanup.Stale)
	switch {
	case judges && (hasRecord || s.policy.Enforces()) && !s.wouldDelete(e, at):
		return "keeps it longer"
	case s.deleted && hasRecord:
		return "was deleted a moment ago, and may be about to be created again"
	case !judges && hasRecord:
		return "has bound it, and now fails or no longer selects it: correct that policy, or remove its annotation"
	default:
		return ""
	}
}

func (s *targetSet) wouldDelete(e *entry, at time.Time) bool {
	admission := s.policy.Admit(&s.totals, e.decision, at)
	return admission.Now && !at.Before(s.policy.RecheckEnds(e.decision, admission.At, s.watchedSince))
}

// blockedPods returns an entry's dead pods that only other parties' finalizers keep.
func (s *targetSet) blockedPods(e *entry, pods podIndex) (blocked []*cleanup.Pod) {
	for _, pod := range pods.byOwner[e.target.UID] {
		if s.policy.IsBlocked(e.target, e.decision, pod) {
			blocked = append(blocked, pod)
		}
	}
	return blocked
}

func (s *targetSet) explainPod(e *entry, pod *cleanup.Pod) cleanup.Note {
	return s.policy.ExplainPod(describe(s.ref(e.target)), e.decision, pod)
}
