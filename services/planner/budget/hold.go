package budget

import (
	"slices"
	"strconv"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	decide "github.com/nodemuster/nodemuster/internal/decide/node"
)

// holdState is what a removalAccount knows of its hold. A hold outlasts the planner in the rule's status.
type holdState struct {
	// holdID is empty while the rule's removals are not held.
	holdID string
	// unseen is how many nodes the status said were held when this replica took the hold over. It is zero once the replica
	// has seen that many for itself, or has heard from every node.
	unseen int
	stored Stored
	// waitingSet stands for the nodes that are waiting now, and used is the last approval that has been acted on.
	waitingSet fingerprint
	used       v1alpha1.Hold
}

// Stored is what a rule's object says of its hold.
type Stored struct {
	// Rule is the compiled spec of that version of the object.
	Rule *decide.Rule
	// Hold is from the status, if that describes this spec. Approved is from the annotations. Either may be zero.
	Hold, Approved v1alpha1.Hold
}

// SetStored tells the budget about a new version of a rule's object. A replica that is not the leader follows the
// status, so that it continues the same hold if it takes over. The leader is the status's author, and does not.
func (b *Budget) SetStored(rule string, stored Stored) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.removalAccount(rule)
	earlier := a.stored
	a.stored = stored
	if !b.leading && a.limit.Rule == stored.Rule && earlier.Hold.ID != stored.Hold.ID {
		a.adoptStoredHold()
	}
	b.review(a)
}

// setLeading notes whether this replica leads. A new leader takes up each stored hold again, because as a standby it may
// have read the status before the reports that explain it, and so have taken the hold to be over.
func (b *Budget) setLeading(leading bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leading = leading
	for _, a := range b.removals {
		if stored := a.stored; leading && stored.Rule == a.limit.Rule && !slices.Contains([]string{"", a.holdID, stored.Approved.ID}, stored.Hold.ID) {
			a.adoptStoredHold()
			b.review(a)
		}
	}
}

func (a *removalAccount) adoptStoredHold() {
	a.holdID, a.unseen = a.stored.Hold.ID, int(a.stored.Hold.Nodes)
}

// restart ends a rule's hold and approvals when the rule is edited, created or deleted. Its recent removals still count.
func (b *Budget) restart(a *removalAccount) {
	a.holdID, a.unseen = "", 0
	if a.limit.Rule == nil {
		a.stored = Stored{}
	} else if a.stored.Rule == a.limit.Rule {
		a.adoptStoredHold()
	}
	for node, r := range a.nodes {
		r.dueSince, r.unknown, r.approved, r.justApproved = time.Time{}, false, false, false
		r.editedSince = !r.countedUntil.IsZero()
		b.setRemoval(a, node, r)
	}
}

// review starts or ends a rule's hold, works out its permission, and requeues the waiting nodes if that has changed.
func (b *Budget) review(a *removalAccount) {
	if a.holdID != "" && !b.counting {
		b.reviewHold(a)
	}
	if a.holdID == "" && !b.counting && a.tally.additional > 0 && b.passesLimit(a, a.count()) {
		b.holdCount++
		a.holdID = strconv.FormatInt(time.Now().UnixMilli(), 36) + "-" + strconv.FormatUint(b.holdCount, 36)
	}
	before := a.permission
	switch {
	case a.holdID != "":
		a.permission = decide.OnHold
	case b.counting, b.justApproved > 0, b.awaitingProbes && a.limit.Unknown > 0 && b.passesLimit(a, a.count()+a.limit.Unknown):
		// The probes of a planner that has just started report one by one. The first to do so must not be let through
		// while the rest could still pass the limit.
		a.permission = decide.Counting
	default:
		a.permission = decide.Allowed
	}
	if a.permission != before {
		for node, r := range a.nodes {
			if r.waiting() {
				b.requeue(node)
			}
		}
	}
}

// reviewHold ends a hold if an operator has approved it, or if no node is due a removal any more.
//
// It does not end when the count merely falls below the limit. While a faulty probe release is being rolled back, that
// would let the last nodes lose their keys just before their turn.
func (b *Budget) reviewHold(a *removalAccount) {
	if a.tally.waiting >= a.unseen || a.limit.Unknown == 0 {
		a.unseen = 0
	}
	// Nodes that were held before this planner started may be among those that have not reported to it.
	mayReport := b.awaitingProbes && a.limit.Unknown > 0
	mayBeUnknown := a.unseen > 0 && (mayReport || a.limit.Unknown >= a.unseen)

	ends := a.tally.waiting == 0 && !mayBeUnknown
	if approved := a.stored.Approved; approved.ID == a.holdID && approved != a.used && (a.unseen == 0 || !mayReport) {
		a.used = approved
		ends = b.approve(a, approved) > 0 || a.tally.waiting == 0
	}
	if ends {
		a.holdID, a.unseen = "", 0
	}
}

// Holds returns the hold of each rule whose removals are held, by rule ID.
func (b *Budget) Holds() map[string]v1alpha1.Hold {
	b.mu.Lock()
	defer b.mu.Unlock()
	holds := map[string]v1alpha1.Hold{}
	for id, a := range b.removals {
		if a.holdID != "" {
			holds[id] = a.hold()
		}
	}
	return holds
}

func (a *removalAccount) hold() v1alpha1.Hold {
	hold := v1alpha1.Hold{
		ID: a.holdID, Nodes: count32(max(a.tally.waiting, min(a.unseen, a.tally.waiting+a.limit.Unknown))), Fingerprint: a.waitingSet.String(),
	}
	// A new leader sees the same nodes come due at other times, which is no reason to write the status.
	if stored := a.stored.Hold; stored.ID == a.holdID && parseFingerprint(stored.Fingerprint).names == a.waitingSet.names {
		hold.Fingerprint = stored.Fingerprint
	}
	return hold
}

func count32(nodes int) int32 { return int32(nodes) } //nolint:gosec // No cluster has two billion nodes.
