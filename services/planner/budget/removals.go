package budget

import (
	"maps"
	"slices"
	"time"

	decide "github.com/nodemuster/nodemuster/internal/decide/node"
)

// removalState is the part of a Budget that counts removals. The Budget's lock guards it.
type removalState struct {
	// removals is keyed by rule ID. removalsOn has, for each node, the accounts in which it appears.
	removals   map[string]*removalAccount
	removalsOn map[string][]*removalAccount
	// unreviewed has the accounts whose limit has changed since their permission was worked out.
	unreviewed []*removalAccount
	// counting is set until every node has been decided on under the current rules.
	counting bool
	// awaitingProbes is set while the probes may still be connecting to this planner, so that an unknown node is likely to
	// report soon.
	awaitingProbes bool
	leading        bool
	// justApproved counts the removals that have been approved and whose nodes have not been decided on since. Until they
	// all have, it is not known how many removals of other rules follow from them.
	justApproved int
	// fleetSize is the number of Nodes.
	fleetSize int
	// sentCount numbers the unapproved removals that must be saved to the Lease.
	// holdCount keeps the IDs of two holds apart even if they begin in the same millisecond.
	sentCount, holdCount uint64
}

func newRemovalState() removalState {
	return removalState{
		removals: map[string]*removalAccount{}, removalsOn: map[string][]*removalAccount{}, counting: true, awaitingProbes: true, fleetSize: Unlimited,
	}
}

// SetFleetSize tells the budget how many Nodes there are.
func (b *Budget) SetFleetSize(nodes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fleetSize = nodes
}

// passesLimit reports whether a number of nodes is more than a rule's maxRemovals. The Lease does not say which nodes an
// earlier leader counted, so the number may include some twice. It is therefore cut to the size of the fleet, and a
// fleet that is no larger than the limit is never held.
func (b *Budget) passesLimit(a *removalAccount, nodes int) bool {
	return min(nodes, b.fleetSize) > a.max()
}

// RemovalLimit is a rule's maxRemovals, with the totals that it depends on. Its zero value is for a rule that is absent.
type RemovalLimit struct {
	// Rule is the rule as it is now. An edit ends its hold and its approvals, and its removals are counted afresh.
	Rule *decide.Rule
	// Carrying counts the nodes that carry the rule's keys, and Unknown those of them on which it cannot decide.
	Carrying, Unknown int
}

// removalAccount counts one rule's removals.
type removalAccount struct {
	id    string
	limit RemovalLimit
	// nodes has those that are due a removal, or that had one within the window. tally sums them.
	nodes map[string]removal
	tally tally
	// inherited counts the unapproved removals that an earlier leader made.
	inherited  expiringCounts
	permission decide.Permission

	holdState
}

// removal is where one node stands with one rule's removals.
type removal struct {
	// dueSince is when the removal came due, or zero if none is due.
	dueSince time.Time
	// unknown is set if the node was held and has since stopped reporting. It counts as due until it reports again.
	unknown  bool
	approved bool
	// justApproved is set from the approval until a decision has taken it into account.
	justApproved bool
	// countedUntil is when the node's last unapproved removal leaves the window, and sentUntil when its last of any sort does.
	countedUntil, sentUntil time.Time
	// lostKeys is set once such a removal has left the node with none of the rule's keys.
	lostKeys bool
	// editedSince is set if the rule has been edited since the unapproved removal, so that another one would be new harm.
	editedSince bool
}

func (r removal) due() bool     { return !r.dueSince.IsZero() }
func (r removal) waiting() bool { return r.due() && !r.approved }

// tally is the sums over an account's nodes that its permission depends on.
type tally struct {
	// waiting nodes are due an unapproved removal. Counted ones are waiting, or had such a removal within the window.
	// Additional ones are known to be waiting and had none since the last edit, so letting them through would do more harm.
	waiting, counted, additional int
	lostKeys                     int
}

func (t *tally) add(r removal, sign int) {
	step := func(sum *int, applies bool) {
		if applies {
			*sum += sign
		}
	}
	step(&t.waiting, r.waiting())
	step(&t.counted, r.waiting() || !r.countedUntil.IsZero())
	step(&t.additional, r.waiting() && !r.unknown && (r.countedUntil.IsZero() || r.editedSince))
	step(&t.lostKeys, r.lostKeys)
}

// count is what maxRemovals limits.
func (a *removalAccount) count() int { return a.tally.counted + a.inherited.total() }

// base is the number of nodes that a percentage is taken of. Each node of an absent rule is due a removal or has had one.
func (a *removalAccount) base() int {
	if a.limit.Rule == nil {
		return a.count()
	}
	return a.limit.Carrying + a.tally.lostKeys
}

func (a *removalAccount) max() int {
	if a.limit.Rule == nil {
		return decide.DefaultMaxRemovals.Of(a.base())
	}
	return a.limit.Rule.MaxRemovals.Of(a.base())
}

// SetRemovalLimit gives the budget a rule's limit. It takes effect with the next call to Update, Release or Counted, so
// that a node which loses its keys moves from Carrying to the nodes that have lost them in one step.
func (b *Budget) SetRemovalLimit(rule string, limit RemovalLimit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.removalAccount(rule)
	earlier := a.limit.Rule
	if a.limit = limit; earlier != limit.Rule {
		b.restart(a)
	}
	if (a.tally.waiting > 0 || a.holdID != "") && !slices.Contains(b.unreviewed, a) {
		b.unreviewed = append(b.unreviewed, a)
	}
}

// BeginCounting withholds every removal until Counted is called. It is for when the rules have changed, so that an edit
// is judged on the whole fleet before its first removal.
func (b *Budget) BeginCounting() { b.reviewAllAfter(func() { b.counting = true }) }

// Counted says that every node has been decided on under the current rules.
func (b *Budget) Counted() { b.reviewAllAfter(func() { b.counting = false }) }

// StopAwaitingProbes says that every live probe has had time to connect.
func (b *Budget) StopAwaitingProbes() { b.reviewAllAfter(func() { b.awaitingProbes = false }) }

func (b *Budget) reviewAllAfter(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	for _, a := range b.removals {
		b.review(a)
	}
}

// MayRemove counts a node as due a removal, and says whether that may go ahead. The node is requeued when the answer
// changes. The caller must call Update once the node's decision is made.
func (b *Budget) MayRemove(rule, node string) decide.Permission {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.removalAccount(rule)
	r := a.nodes[node]
	if r.unknown = false; !r.due() {
		r.dueSince = time.Now()
		a.waitingSet.lastDue = r.dueSince
	}
	b.setRemoval(a, node, r)
	b.review(a)
	return b.permission(a, node)
}

// RemovalPermission returns the answer that MayRemove last gave for a node, or would give as things stand.
func (b *Budget) RemovalPermission(rule, node string) decide.Permission {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a := b.removals[rule]; a != nil {
		return b.permission(a, node)
	}
	return decide.Allowed
}

func (b *Budget) permission(a *removalAccount, node string) decide.Permission {
	if a.nodes[node].approved {
		return decide.Allowed
	}
	return a.permission
}

// updateRemovals brings a node's entries in line with its latest decision.
func (b *Budget) updateRemovals(node string, usage Usage) {
	accounts, justApproved := slices.Clone(b.removalsOn[node]), b.justApproved
	for _, a := range accounts {
		r := a.nodes[node]
		var verdict decide.RemovalVerdict
		if usage.Removal != nil {
			verdict = usage.Removal(a.id)
		}
		switch {
		case verdict.Due && verdict.Permission == decide.Allowed && usage.Sending:
			// A patch counts from when it is sent, because it can be applied although its call fails.
			if r.sentUntil = time.Now().Add(window); !r.approved {
				r.countedUntil, r.editedSince = r.sentUntil, false
				if a.max() < a.base() || a.limit.Rule == nil {
					b.sentCount++
				}
			}
		case verdict.Due:
		case verdict.Unknown && r.due() && (a.holdID != "" || r.approved):
			r.unknown = true
		default:
			r.dueSince, r.unknown, r.approved = time.Time{}, false, false
		}
		r.lostKeys = !r.sentUntil.IsZero() && !verdict.Carries
		r.justApproved = r.justApproved && verdict.Permission != decide.Allowed
		b.setRemoval(a, node, r)
	}
	b.reviewChanged(accounts, justApproved)
}

// forgetRemovals drops a deleted Node from every count, so that nodes which come and go never add up to a hold.
func (b *Budget) forgetRemovals(node string) {
	accounts, justApproved := slices.Clone(b.removalsOn[node]), b.justApproved
	for _, a := range accounts {
		b.setRemoval(a, node, removal{})
	}
	b.reviewChanged(accounts, justApproved)
}

// reviewChanged reviews the accounts that a change has touched. justApproved is the count from before that change.
func (b *Budget) reviewChanged(accounts []*removalAccount, justApproved int) {
	if justApproved > 0 && b.justApproved == 0 {
		accounts = slices.Collect(maps.Values(b.removals))
	}
	for _, a := range append(accounts, b.unreviewed...) {
		b.review(a)
	}
	b.unreviewed = nil
}

// setRemoval replaces a node's entry, and keeps the tally and the index by node in step. The zero removal deletes it.
func (b *Budget) setRemoval(a *removalAccount, node string, next removal) {
	before, listed := a.nodes[node]
	a.tally.add(before, -1)
	a.tally.add(next, 1)
	if before.waiting() != next.waiting() {
		a.waitingSet.toggle(node)
	}
	if before.justApproved {
		b.justApproved--
	}
	if next.justApproved {
		b.justApproved++
	}
	if next != (removal{}) {
		if a.nodes[node] = next; !listed {
			b.removalsOn[node] = append(b.removalsOn[node], a)
		}
		return
	}
	delete(a.nodes, node)
	b.removalsOn[node] = slices.DeleteFunc(b.removalsOn[node], func(other *removalAccount) bool { return other == a })
	if len(b.removalsOn[node]) == 0 {
		delete(b.removalsOn, node)
	}
}

func (b *Budget) removalAccount(rule string) *removalAccount {
	if b.removals[rule] == nil {
		b.removals[rule] = &removalAccount{id: rule, nodes: map[string]removal{}}
	}
	return b.removals[rule]
}
