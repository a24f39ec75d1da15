package model

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// fleetNames are enough nodes to pass every default limit.
var fleetNames = []string{"a", "b", "c", "d", "e", "f", "g"}

// fleet is the oracle for guarantee 11. Its histories have one rule of each kind, so no two rules compete for a key,
// and what a rule wants of a node takes only a few lines to say.
type fleet struct {
	*world

	// accounts is keyed by rule ID, and outlives the rule.
	accounts map[string]*account
	// names has the name under which each kind's rule was last applied.
	names map[v1alpha1.Kind]string
	// slots has the closed nodes that surely count against maxUnavailable. keptSlots has when each of those was deleted,
	// if a leader surely noted it.
	slots     map[string]bool
	keptSlots map[string]time.Time
	// lostSlots has the closed nodes that may have stopped counting, because their records were removed.
	lostSlots map[string]bool
	// deafAt is when a planner was last cut off from the probes.
	deafAt time.Time
}

// fate is whether a rule exists, and if not, why.
type fate string

const (
	present fate = "present"
	// deleted is a rule that was deleted while a planner ran, and missing one that was not: the docs call it absent.
	deleted fate = "deleted"
	missing fate = "absent"
	frozen  fate = "frozen with its CRD"
)

// version is a rule at one time. One that has gone keeps its last spec.
type version struct {
	rule

	fate fate
}

// account is what the oracle knows of one rule's removals.
type account struct {
	versions timeline[version]
	// removed has each node's last unapproved removal.
	removed map[string]removal
	// mayCount has all that a planner may be counting. A hold is wrong unless these pass the limit.
	mayCount map[countedNode]countedSince
	// held has the nodes that were seen to be held, and have been due a removal ever since.
	held     map[string]bool
	approval *approval
	// lapsed is an approval that a new planner could not match with its hold. It still applies if exactly its nodes are held again.
	lapsed *approval
}

type removal struct {
	at time.Time
	// unlimited is set if the limit covered every node that carried the rule's keys. The leader need not note such a removal
	// in the Lease before it is sent, so the next one may not know of it.
	unlimited bool
}

// countedNode names a planner too, because each one that takes over may count the same node again.
type countedNode struct {
	uid  string
	term int
}

type countedSince struct {
	lastDue time.Time
	// maybeSent is set if the removal was applied, or may have been sent and lost.
	maybeSent bool
}

// approval is a hold as an operator saw it.
type approval struct {
	// version indexes the account's versions.
	version int
	text    string
	// nodes were held when the operator looked.
	nodes    map[string]bool
	lookedAt time.Time
	given    bool
}

func newFleet(w *world) *fleet {
	return &fleet{
		world: w, accounts: map[string]*account{}, names: map[v1alpha1.Kind]string{labelRule: "x", pool: "x", gate: "x"},
		slots: map[string]bool{}, keptSlots: map[string]time.Time{}, lostSlots: map[string]bool{},
	}
}

// record notes a rule's new spec or fate, which ends its hold.
func (f *fleet) record(r rule, to fate) {
	if f.accounts[r.id()] == nil {
		f.accounts[r.id()] = &account{removed: map[string]removal{}, mayCount: map[countedNode]countedSince{}}
	}
	a := f.accounts[r.id()]
	a.versions.add(version{r, to})
	a.held = nil
	if r.kind == v1alpha1.KindReadinessRule && to != present {
		clear(f.keptSlots)
	}
}

// forgetNode drops a deleted Node from what surely counts.
func (f *fleet) forgetNode(name string) {
	delete(f.slots, name)
	for _, a := range f.accounts {
		delete(a.removed, name)
		delete(a.held, name)
	}
}

// observe runs whenever the programs are about to, so that it sees each removal that comes due before they do.
func (f *fleet) observe() {
	if f.anyDeaf() {
		f.deafAt = time.Now()
	}
	for _, a := range f.accounts {
		a.versions.forget(f.horizon)
		// A new leader whose cache lags may send a removal again, though the Node no longer calls for it.
		for key, since := range a.mayCount {
			if key.term != f.terms && !since.lastDue.Before(f.horizon) && f.staleUntil.After(since.lastDue) {
				f.noteDue(a, key.uid, true)
			}
		}
		for name, n := range f.nodes {
			live := f.objects["nodes"][name]
			if live == nil || !a.versions.now().isDue(stateOf(live), n.reports.now()) {
				delete(a.held, name)
			}
			if live != nil && f.mayBeDue(a, n, stateOf(live)) {
				f.noteDue(a, stateOf(live).uid, time.Now().Before(f.recoveredBy))
			}
		}
	}
}

func (f *fleet) noteDue(a *account, uid string, maybeSent bool) {
	key := countedNode{uid, f.terms}
	a.mayCount[key] = countedSince{time.Now(), maybeSent || a.mayCount[key].maybeSent}
}

func (f *fleet) mayBeDue(a *account, n *node, s *state) bool {
	return slices.ContainsFunc(a.versions.believable(), func(v version) bool {
		if v.fate == deleted && f.disturbedSince(a.versions.changedAt()) {
			v.fate = missing
		}
		return slices.ContainsFunc(n.reports.believable(), func(h hardware) bool { return v.isDue(s, h) })
	})
}

// isSurelyDue reports whether every planner that believes in a version of a rule must find the node due a removal.
func (f *fleet) isSurelyDue(v version, n *node) bool {
	live := f.objects["nodes"][n.name]
	return live != nil && live.storedAt.Before(f.horizon) && f.deafAt.Before(f.horizon) &&
		!slices.ContainsFunc(n.reports.believable(), func(h hardware) bool { return !v.isDue(stateOf(live), h) })
}

// disturbedSince reports whether a planner may have missed, or forgotten, what happened at a time.
func (f *fleet) disturbedSince(at time.Time) bool {
	return !f.lastTerm.Before(at) || f.staleUntil.After(at)
}

// closedKey stands for a gate's taint, whichever its effect.
const closedKey = "taint:"

// watchedKeys are those that the oracle follows for each kind. A pool's annotation must only agree with its resource.
var watchedKeys = map[v1alpha1.Kind][]string{
	v1alpha1.KindLabelRule: {gpuLabel, tierLabel}, v1alpha1.KindDevicePool: {poolResource}, v1alpha1.KindReadinessRule: {closedKey},
}

func (s *state) watched(key string) string {
	if key == closedKey && s.isClosed() {
		return ""
	}
	return s.value(key)
}

// carries reports whether the node has a key on this rule's account.
func (v version) carries(s *state, key string) bool {
	if key == closedKey {
		return v.carries(s, firstTaint) || v.carries(s, evictingTaint)
	}
	return s.has(key) && s.lists(v.id(), key)
}

func (v version) carriesAny(s *state) bool {
	return slices.ContainsFunc(watchedKeys[v.kind], func(key string) bool { return v.carries(s, key) })
}

func (v version) selects(s *state) bool { return v.selector == "" || s.value(v.selector) == "true" }

func (v version) fails(h hardware) bool {
	return v.expression == mistypedGPU || h.gpus == 0 || h.dead > 0
}

// wants is the value that a key would have if there were no limits.
func (v version) wants(s *state, key string, h hardware) string {
	switch {
	case v.fate == frozen:
		return s.watched(key)
	case v.fate != present || !v.selects(s):
		return absent
	case key == closedKey && v.fails(h):
		return ""
	case key == poolResource && v.expression == isNIC && h.nics > 0:
		return strconv.Itoa(min(h.nics, cmp.Or(v.limit, h.nics)))
	case key != gpuLabel && (key != tierLabel || !v.secondLabel), v.expression == mistypedGPU, v.expression == hasGPU && h.gpus == 0:
		return absent
	case key == gpuLabel && v.expression == kernelVersion:
		return s.kernel
	default:
		return cmp.Or(v.value, "true")
	}
}

// isRemoval reports whether the change that the rule wants in a key is a removal, as guarantee 11 defines one.
func (v version) isRemoval(s *state, key string, h hardware) bool {
	from, to := s.watched(key), v.wants(s, key, h)
	switch {
	case from == to || !v.carries(s, key) || v.fate == deleted:
		return false
	case v.fate == missing:
		return !s.record.Rules[v.id()].Deleted
	case key == closedKey:
		return !v.selects(s) && v.fails(h)
	case to == absent:
		return v.expression != always && v.expression != kernelVersion || v.selector == mistypedZone || key == tierLabel && !v.secondLabel
	case key == poolResource:
		return must(strconv.Atoi(to)) < must(strconv.Atoi(from))
	default:
		return key != gpuLabel || v.expression != kernelVersion
	}
}

func (v version) isDue(s *state, h hardware) bool {
	return slices.ContainsFunc(watchedKeys[v.kind], func(key string) bool { return v.isRemoval(s, key, h) })
}

// removalLimit is maxRemovals. The fleet is too small for the default to rise above its floor.
func (v version) removalLimit() int {
	if v.fate != present {
		return leastLimit
	}
	return cmp.Or(v.maxRemovals, leastLimit)
}

// closingLimit is maxUnavailable, for a gate that selects some number of nodes.
func (v version) closingLimit(selected int) int {
	if v.key == evictingTaint {
		return cmp.Or(v.limit, (selected+9)/10)
	}
	return cmp.Or(v.limit, max(leastLimit, (selected+1)/2))
}
