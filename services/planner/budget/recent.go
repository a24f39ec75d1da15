package budget

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// window is how long a removal counts against maxRemovals, and how long a closed Node keeps its slot once it is deleted.
const window = 10 * time.Minute

// repairWindow is how long a deleted Node keeps its slot instead, if its gate hands nodes to a repairer.
const repairWindow = time.Hour

// expiringCounts has numbers of nodes, keyed by the Unix time at which they stop counting. The times are whole minutes,
// so that it stays small however many nodes there are.
type expiringCounts map[int64]int

func (c expiringCounts) add(until time.Time) {
	c[until.Add(time.Minute-1).Truncate(time.Minute).Unix()]++
}

func (c expiringCounts) total() (total int) {
	for _, count := range c {
		total += count
	}
	return total
}

func (c expiringCounts) expire(now time.Time) {
	maps.DeleteFunc(c, func(until int64, _ int) bool { return until <= now.Unix() })
}

// less returns the counts without the given number of the nodes that expire first.
func (c expiringCounts) less(nodes int) expiringCounts {
	rest := expiringCounts{}
	for _, until := range slices.Sorted(maps.Keys(c)) {
		if c[until] > nodes {
			rest[until] = c[until] - nodes
		}
		nodes = max(0, nodes-c[until])
	}
	return rest
}

// Run stops counting what has left the window, until ctx ends.
func (b *Budget) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) { b.expire(time.Now()) }, 5*time.Second)
}

func (b *Budget) expire(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, a := range b.accounts {
		used := a.used()
		maps.DeleteFunc(a.deleted, func(_ string, until time.Time) bool { return !now.Before(until) })
		if a.unnamed.expire(now); a.used() < used {
			b.requeueWaiting(a)
			b.dropIfUnused(key)
		}
	}
	for id, a := range b.removals {
		for node, r := range a.nodes {
			if !now.Before(r.countedUntil) {
				r.countedUntil, r.editedSince = time.Time{}, false
			}
			if !now.Before(r.sentUntil) {
				r.sentUntil, r.lostKeys = time.Time{}, false
			}
			b.setRemoval(a, node, r)
		}
		a.inherited.expire(now)
		if b.review(a); a.limit.Rule == nil && a.stored.Rule == nil && len(a.nodes)+len(a.inherited) == 0 {
			delete(b.removals, id)
		}
	}
}

// recent returns what counts against each limit and is not shown by any Node, and the value of sentCount that it includes.
func (b *Budget) recent() (recent map[Key]expiringCounts, sentCount uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	recent = map[Key]expiringCounts{}
	countsOf := func(key Key, inherited expiringCounts) expiringCounts {
		recent[key] = expiringCounts{}
		maps.Copy(recent[key], inherited)
		return recent[key]
	}
	for key, a := range b.accounts {
		counts := countsOf(key, a.unnamed)
		for _, until := range a.deleted {
			counts.add(until)
		}
	}
	for id, a := range b.removals {
		counts := countsOf(Key{Removal, id}, a.inherited)
		for _, r := range a.nodes {
			if !r.countedUntil.IsZero() {
				counts.add(r.countedUntil)
			}
		}
	}
	maps.DeleteFunc(recent, func(_ Key, counts expiringCounts) bool { return len(counts) == 0 })
	return recent, b.sentCount
}

// inheritRecent takes over what an earlier leader counted. This replica may have seen the same Nodes being deleted, or
// have been that leader, so it inherits only as many as it does not count already.
func (b *Budget) inheritRecent(stored map[Key]expiringCounts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, counts := range stored {
		counts.expire(time.Now())
		if key.Class == Closing {
			if a := b.account(key); counts.total() > a.keptByDeleted() {
				a.unnamed = counts.less(len(a.deleted))
			}
			continue
		}
		a := b.removalAccount(key.Rule)
		a.inherited = counts.less(a.recentlyRemoved())
		b.review(a)
	}
}

// recentlyRemoved counts the nodes on which this replica sent an unapproved removal within the window.
func (a *removalAccount) recentlyRemoved() (count int) {
	for _, r := range a.nodes {
		if !r.countedUntil.IsZero() {
			count++
		}
	}
	return count
}

// Use returns how much of a rule's limits is used by events that the Nodes no longer show, and its hold, which may be zero.
func (b *Budget) Use(rule string) (*pb.BudgetUse, v1alpha1.Hold) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.use(rule)
}

func (b *Budget) use(rule string) (use *pb.BudgetUse, hold v1alpha1.Hold) {
	use = &pb.BudgetUse{Rule: rule}
	if a := b.accounts[Key{Closing, rule}]; a != nil {
		use.DeletedNodes = count32(a.keptByDeleted())
	}
	if a := b.removals[rule]; a != nil {
		use.RecentRemovals, use.LostKeys, use.Held = count32(a.count()-a.tally.waiting), count32(a.tally.lostKeys), a.holdID != ""
		if use.GetHeld() {
			hold = a.hold()
		}
	}
	return use, hold
}

// Uses returns the Use of each rule that has any, sorted by rule.
func (b *Budget) Uses() (uses []*pb.BudgetUse) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for rule := range b.removals {
		if use, _ := b.use(rule); use.GetHeld() || use.GetDeletedNodes()+use.GetRecentRemovals()+use.GetLostKeys() > 0 {
			uses = append(uses, use)
		}
	}
	slices.SortFunc(uses, func(x, y *pb.BudgetUse) int { return strings.Compare(x.GetRule(), y.GetRule()) })
	return uses
}
