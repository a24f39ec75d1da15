// Package budget limits how many nodes a rule may disrupt at once.
//
// A gate has a number of slots, each of which lets it close one node. A node reserves a slot before its patch is sent. The slot
// is confirmed once the record on the Node shows the change, and from then on it survives a restart of the planner. It
// is released when the change is undone, is no longer wanted, or has certainly failed.
//
// Removals have no slots, because a removal is not undone and a mistake should harm no node at all. They are counted
// instead, and once a rule's count passes its limit all of its removals are held. See removals.go.
package budget

import (
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/internal/decide/node"
)

// Class is a type of change that has a limit of its own.
type Class string

// The classes.
const (
	// Closing is a gate tainting a node that is in use, or adding a NoExecute taint.
	Closing Class = "closing"
	// Removal is a rule taking one of its keys from a node.
	Removal Class = "removal"
)

// Key names the limit that one rule has for one class of change.
type Key struct {
	Class Class
	// Rule is the rule's ID, which does not change when the rule is edited.
	Rule string
}

// Special values for Limit.Slots.
const (
	// Unlimited is every key's limit until SetLimit gives it another.
	Unlimited = math.MaxInt32
	// Unknown grants no slots. It is the limit while a percentage cannot be worked out, because the rule's nodes are
	// still being counted.
	Unknown = -1
)

// Budget tracks the slots of every rule. It is safe for concurrent use. The requeue callback is the only outside code
// that it calls with its lock held.
type Budget struct {
	// requeue asks for a node to be decided again. It must not block or call the Budget.
	requeue func(node string)

	mu       sync.Mutex
	accounts map[Key]*account
	// nodes has the nodes that hold a slot or wait for one.
	nodes map[string]*nodeState
	// suspended is set while a new leader may not yet know of every slot in use. No slot under a limit is granted
	// during that time.
	suspended bool
	// inherited has the slots for which earlier leaders sent a patch and got no answer. They are reserved when the
	// suspension ends.
	inherited []Reservation

	removalState
}

// account holds the limit of one Key, and the nodes that use or wait for its slots. No node is both confirmed and
// reserved.
type account struct {
	limit                        int
	confirmed, reserved, waiting sets.Set[string]
	// confirmedWaiting has the nodes that are both. They are closed already, and ask for a NoExecute taint.
	confirmedWaiting sets.Set[string]
	// These are as in Limit.
	listedLater, repaired bool
	// deleted has the Nodes that were deleted while they were confirmed, each with the time until which it keeps its slot.
	// unnamed counts more of those: the ones that only an earlier leader saw, and the ones whose name has passed to a Node
	// that needed a slot of its own.
	deleted map[string]time.Time
	unnamed expiringCounts
}

// reserve gives a node a slot. If a deleted Node of the same name still keeps one, that is from then on counted apart, so
// that it is neither taken for a restored Node's nor freed when the new Node opens.
func (a *account) reserve(node string) {
	a.reserved.Insert(node)
	if until, found := a.deleted[node]; found {
		delete(a.deleted, node)
		a.unnamed.add(until)
	}
}

func (a *account) keptAfterDeletion() time.Duration {
	if a.repaired {
		return repairWindow
	}
	return window
}

// keptByDeleted counts the slots that deleted Nodes still keep.
func (a *account) keptByDeleted() int { return len(a.deleted) + a.unnamed.total() }

func (a *account) used() int { return len(a.confirmed) + len(a.reserved) + a.keptByDeleted() }

// nodeState is the keys that one node uses or waits for, and the progress of its patch.
type nodeState struct {
	keys sets.Set[Key]
	// inFlight is set until the executor answers the patch. writePending stays set until the cache shows the patch too.
	inFlight, writePending bool
	// uncertainSince is when a patch last failed in a way that leaves open whether it was applied.
	uncertainSince time.Time
}

func (state *nodeState) unanswered() bool { return state.inFlight || !state.uncertainSince.IsZero() }

// New returns a Budget with no limits.
func New(requeue func(node string)) *Budget {
	return &Budget{requeue: requeue, accounts: map[Key]*account{}, nodes: map[string]*nodeState{}, removalState: newRemovalState()}
}

// Limit is how many slots a key has, and how they are kept.
type Limit struct {
	Slots int
	// ListedLater is set if a patch need not wait for its slot to be listed in the Lease. That saves a request before each
	// taint, but a leader that crashes may then leave the patches of its last second uncounted, so it suits only a generous limit.
	ListedLater bool
	// Repaired is set if a repairer deletes the closed Nodes. They then keep their slots for longer.
	Repaired bool
}

// SetLimit sets a key's limit. Slots that are in use stay so, even past the new limit.
func (b *Budget) SetLimit(key Key, limit Limit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.account(key)
	if a.listedLater, a.repaired = limit.ListedLater, limit.Repaired; a.limit != limit.Slots {
		a.limit = limit.Slots
		b.requeueWaiting(a)
	}
	b.dropIfUnused(key)
}

// HasSlot reports whether Reserve would succeed now.
func (b *Budget) HasSlot(key Key, node string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.accounts[key] == nil || b.hasSlot(b.accounts[key], node)
}

// Reserve takes a slot for a node. If there is none it returns false, and requeues the node when one may have become
// free. The caller must call Update once the node's decision is made.
func (b *Budget) Reserve(key Key, node string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.account(key)
	b.nodeState(node).keys.Insert(key)
	if !b.hasSlot(a, node) {
		a.waiting.Insert(node)
		return false
	}
	a.waiting.Delete(node)
	if !a.confirmed.Has(node) {
		a.reserve(node)
	}
	return true
}

// Usage is what the latest decision on a node says about its slots.
type Usage struct {
	// Confirmed are the slots that the Node's record shows to be in use.
	Confirmed []Key
	// Wanted are the slots that the node's next patch would take. Waiting are the slots that Reserve refused.
	Wanted, Waiting []Key
	// WritePending is set while the Node may differ from the cache because of our patch.
	WritePending bool
	// Sending is set when that patch is being sent now. The caller must then call Answered with its result.
	Sending bool
	// Removal returns the decision's verdict on one rule's removals. It may be nil if there are none.
	Removal func(rule string) decide.RemovalVerdict
}

// Update confirms and releases a node's slots after a decision. A reserved slot
// that is no longer wanted is kept for as long as a patch that takes it may be applied.
func (b *Budget) Update(node string, usage Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.update(node, usage)
	b.updateRemovals(node, usage)
}

func (b *Budget) update(node string, usage Usage) {
	if b.nodes[node] == nil && len(usage.Confirmed)+len(usage.Wanted) == 0 {
		return
	}
	state := b.nodeState(node)
	state.inFlight, state.writePending = state.inFlight || usage.Sending, usage.WritePending
	for key := range state.keys.Insert(usage.Confirmed...).Insert(usage.Wanted...) {
		a := b.account(key)
		confirmed, waiting := slices.Contains(usage.Confirmed, key), slices.Contains(usage.Waiting, key)
		reserved := !confirmed && (slices.Contains(usage.Wanted, key) || a.reserved.Has(node) && (state.writePending || state.unanswered()))
		changed := setMember(a.confirmed, node, confirmed)
		if confirmed {
			delete(a.deleted, node) // A Node that is restored with its taint has one slot, not two.
		}
		changed = setMember(a.reserved, node, reserved) || changed
		setMember(a.confirmedWaiting, node, confirmed && waiting)
		if setMember(a.waiting, node, waiting) || changed {
			b.requeueWaiting(a)
		}
		if !confirmed && !reserved && !waiting {
			state.keys.Delete(key)
			b.dropIfUnused(key)
		}
	}
	if len(state.keys) == 0 {
		delete(b.nodes, node)
	}
}

// Answered records the executor's result for a node's patch.
func (b *Budget) Answered(node string, result *pb.ApplyResponse) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state := b.nodes[node]
	if state == nil {
		return
	}
	switch state.inFlight = false; {
	case result.GetUncertain():
		state.uncertainSince = time.Now()
	case result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED:
		// An earlier patch with an uncertain result is conditional on an older resourceVersion, so it can no longer be
		// applied.
		state.uncertainSince = time.Time{}
	}
}

// Release forgets a Node that has been deleted. If it was closed it keeps its slot for a while. Otherwise a mistyped
// check, together with something that replaces closed nodes, would work through the whole fleet.
func (b *Budget) Release(node string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if state := b.nodes[node]; state != nil {
		for key := range state.keys {
			if a := b.account(key); a.confirmed.Has(node) {
				a.deleted[node] = time.Now().Add(a.keptAfterDeletion())
			}
		}
		*state = nodeState{keys: state.keys}
		b.update(node, Usage{})
	}
	b.forgetRemovals(node)
}

// Admitting reports whether some of the nodes that wait for a key's slots may be about to get one.
func (b *Budget) Admitting(key Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.accounts[key]
	return a != nil && len(a.waiting) > 0 && (b.suspended || b.free(a) > 0)
}

// free returns the number of free slots. It is negative if the account is over its limit, or if the limit or the slots
// in use are not known.
func (b *Budget) free(a *account) int {
	if b.suspended && a.limit != Unlimited {
		return Unknown
	}
	return a.limit - a.used()
}

// hasSlot reports whether a node may use a slot. Having reserved one earlier is not enough, because the limit may have
// fallen or another leader may have used the slot. The same goes for a confirmed node that asks for a NoExecute taint.
func (b *Budget) hasSlot(a *account, node string) bool {
	return b.free(a) > 0 || b.free(a) == 0 && (a.reserved.Has(node) || a.confirmed.Has(node))
}

// requeueWaiting requeues as many waiting nodes as there are free slots, and those that can use the slot they have.
func (b *Budget) requeueWaiting(a *account) {
	free := b.free(a)
	if free >= 0 {
		for node := range a.confirmedWaiting {
			b.requeue(node)
		}
	}
	for node := range a.waiting {
		if free--; free < 0 {
			return
		}
		b.requeue(node)
	}
}

func (b *Budget) account(key Key) *account {
	if b.accounts[key] == nil {
		b.accounts[key] = &account{
			limit: Unlimited, confirmed: sets.New[string](), reserved: sets.New[string](), waiting: sets.New[string](),
			confirmedWaiting: sets.New[string](), deleted: map[string]time.Time{}, unnamed: expiringCounts{},
		}
	}
	return b.accounts[key]
}

func (b *Budget) dropIfUnused(key Key) {
	if a := b.accounts[key]; a.limit == Unlimited && a.used()+len(a.waiting) == 0 {
		delete(b.accounts, key)
	}
}

func (b *Budget) nodeState(node string) *nodeState {
	if b.nodes[node] == nil {
		b.nodes[node] = &nodeState{keys: sets.New[Key]()}
	}
	return b.nodes[node]
}

// setMember adds a node to a set or removes it, and reports whether that changed the set.
func setMember(set sets.Set[string], node string, member bool) (changed bool) {
	changed = set.Has(node) != member
	if member {
		set.Insert(node)
	} else {
		set.Delete(node)
	}
	return changed
}
