package budget

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	decide "github.com/nodemuster/nodemuster/internal/decide/node"
)

const ruleID = "LabelRule/r"

// fleet stands in for the node controller: 100 nodes carry the keys of one rule, which has the default limit.
type fleet struct {
	*Budget

	t     *testing.T
	limit RemovalLimit
}

func newFleet(t *testing.T, stored Stored) *fleet {
	f := &fleet{Budget: New(func(string) {}), t: t, limit: RemovalLimit{Rule: &decide.Rule{MaxRemovals: decide.DefaultMaxRemovals}, Carrying: 100}}
	stored.Rule = f.limit.Rule
	f.SetStored(ruleID, stored)
	f.SetRemovalLimit(ruleID, f.limit)
	go f.Run(t.Context())
	return f
}

func runningFleet(t *testing.T) *fleet {
	f := newFleet(t, Stored{})
	f.Counted()
	f.StopAwaitingProbes()
	return f
}

func (f *fleet) decided(node int, verdict decide.RemovalVerdict, sending bool) {
	f.SetRemovalLimit(ruleID, f.limit)
	f.Update(fmt.Sprint(node), Usage{Sending: sending, Removal: func(string) decide.RemovalVerdict { return verdict }})
}

// remove makes the nodes in a range due one by one, carries out each removal that is allowed, and returns how many were.
func (f *fleet) remove(from, to int) (removed int) {
	for node := from; node < to; node++ {
		permission := f.MayRemove(ruleID, fmt.Sprint(node))
		f.decided(node, decide.RemovalVerdict{Carries: true, Due: true, Permission: permission}, true)
		if permission == decide.Allowed {
			f.limit.Carrying--
			f.decided(node, decide.RemovalVerdict{}, false)
			removed++
		}
	}
	return removed
}

func (f *fleet) recover(from, to int) {
	for node := from; node < to; node++ {
		f.decided(node, decide.RemovalVerdict{Carries: true}, false)
	}
}

func (f *fleet) held() int { return int(f.Holds()[ruleID].Nodes) }

func TestHolds(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"a spreading fault harms the limit, and only its end ends the hold": func(t *testing.T) {
			f := runningFleet(t)
			require.Equal(t, 10, f.remove(0, 30))
			require.Equal(t, 20, f.held())
			time.Sleep(time.Hour)
			f.recover(10, 29)
			require.Equal(t, 0, f.remove(29, 30))
			f.recover(29, 30)
			require.Empty(t, f.Holds())
		},
		"a hold that is taken over counts only the nodes that may still be due": func(t *testing.T) {
			f := newFleet(t, Stored{Hold: v1alpha1.Hold{ID: "earlier", Nodes: 30}})
			f.limit.Unknown = 5
			f.remove(0, 20)
			f.Counted()
			require.Equal(t, 25, f.held())
			f.limit.Unknown = 0
			f.recover(20, 25)
			require.Equal(t, "earlier", f.Holds()[ruleID].ID)
			require.Equal(t, 20, f.held())
		},
		"removals stop counting after ten minutes": func(t *testing.T) {
			f := runningFleet(t)
			require.Equal(t, 10, f.remove(0, 10))
			time.Sleep(window + 10*time.Second)
			require.Equal(t, 9, f.remove(10, 30))
		},
		"deleted nodes stop counting at once": func(t *testing.T) {
			f := runningFleet(t)
			for node := range 1000 {
				require.Equal(t, 1, f.remove(node, node+1))
				f.Release(fmt.Sprint(node))
				f.limit.Carrying++
			}
			require.Empty(t, f.removalsOn)
		},
		"an edit is counted before its first removal": func(t *testing.T) {
			f := runningFleet(t)
			f.BeginCounting()
			require.Equal(t, 0, f.remove(0, 11))
			f.Counted()
			require.Equal(t, 0, f.remove(0, 11))
			require.Equal(t, 11, f.held())
		},
		"nodes that had a removal under a raised limit are held once it is lowered again": func(t *testing.T) {
			f := runningFleet(t)
			f.limit.Carrying = 1000 // This stands in for a limit of 100.
			f.SetRemovalLimit(ruleID, f.limit)
			require.Equal(t, 100, f.remove(0, 100))

			f.limit = RemovalLimit{Rule: &decide.Rule{MaxRemovals: decide.DefaultMaxRemovals}, Carrying: 100}
			f.recover(0, 100)
			require.Equal(t, 0, f.remove(0, 100))
			require.Equal(t, 100, f.held())
		},
		"the first probes to reach a new planner wait for the rest": func(t *testing.T) {
			f := newFleet(t, Stored{})
			f.Counted()
			f.limit.Unknown = 98
			f.SetRemovalLimit(ruleID, f.limit)
			require.Equal(t, 0, f.remove(0, 2))
			require.Empty(t, f.Holds())
			f.StopAwaitingProbes()
			require.Equal(t, 2, f.remove(0, 2))
		},
		"a held node that falls silent is still held": func(t *testing.T) {
			f := runningFleet(t)
			f.remove(0, 11)
			f.decided(10, decide.RemovalVerdict{Carries: true, Unknown: true}, false)
			require.Equal(t, 1, f.held())
		},
		"an approval covers the nodes that were shown, once": func(t *testing.T) {
			f := runningFleet(t)
			f.remove(0, 30)
			shown := f.Holds()[ruleID]
			time.Sleep(time.Second)
			f.remove(30, 35)
			f.SetStored(ruleID, Stored{Rule: f.limit.Rule, Hold: shown, Approved: shown})
			require.Equal(t, 20, f.remove(10, 30))
			require.Equal(t, 0, f.remove(30, 40))
			require.Equal(t, 10, f.held())
			require.NotEqual(t, shown.ID, f.Holds()[ruleID].ID)
		},
		"what follows from an approval is counted whole before any of it goes ahead": func(t *testing.T) {
			const pool = "DevicePool/p"
			f := runningFleet(t)
			f.SetRemovalLimit(pool, f.limit)
			f.remove(0, 40)
			shown := f.Holds()[ruleID]
			f.SetStored(ruleID, Stored{Rule: f.limit.Rule, Hold: shown, Approved: shown})
			for node := 10; node < 40; node++ {
				require.Equal(t, decide.Allowed, f.MayRemove(ruleID, fmt.Sprint(node)))
				require.NotEqual(t, decide.Allowed, f.MayRemove(pool, fmt.Sprint(node)))
				f.decided(node, decide.RemovalVerdict{Carries: true, Due: true}, false)
			}
			require.EqualValues(t, 30, f.Holds()[pool].Nodes)
			require.Equal(t, decide.Allowed, f.MayRemove("LabelRule/other", "0"))
		},
		"an approval covers no node that has taken the place of one that was shown": func(t *testing.T) {
			f := runningFleet(t)
			f.remove(0, 30)
			shown := f.Holds()[ruleID]
			time.Sleep(time.Second)
			f.remove(30, 50)
			f.recover(10, 29)
			f.SetStored(ruleID, Stored{Rule: f.limit.Rule, Hold: shown, Approved: shown})
			require.Equal(t, 1, f.remove(29, 50))
		},
		"an approval made while no planner ran covers only the very same nodes": func(t *testing.T) {
			f := runningFleet(t)
			f.remove(0, 30)
			shown := f.Holds()[ruleID]
			time.Sleep(time.Second)
			for first, released := range map[int]int{10: 20, 11: 0} {
				f = newFleet(t, Stored{Hold: shown, Approved: shown})
				f.remove(first, first+20)
				f.Counted()
				require.Equal(t, released, f.remove(first, first+20))
			}
		},
		"a stored hold outlasts a restart, however long the probes stay away": func(t *testing.T) {
			stored := v1alpha1.Hold{ID: "earlier", Nodes: 2}
			f := newFleet(t, Stored{Hold: stored})
			f.limit.Unknown = 100
			f.SetRemovalLimit(ruleID, f.limit)
			f.Counted()
			f.StopAwaitingProbes()
			require.Equal(t, stored.ID, f.Holds()[ruleID].ID)
			require.Equal(t, 0, f.remove(0, 2))
			f.recover(0, 2)
			require.Empty(t, f.Holds())
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
	}
}

// sharedLease passes its annotations from one leader to the next.
type sharedLease struct {
	mu          sync.Mutex
	annotations map[string]string
}

func (l *sharedLease) IsNew() bool                          { return false }
func (l *sharedLease) Refresh(context.Context, string) bool { return true }
func (l *sharedLease) Has(string) bool                      { return true }

func (l *sharedLease) Inherited(annotation string) []string {
	return []string{l.copy().annotations[annotation]}
}

func (l *sharedLease) Annotate(_ context.Context, annotation, value string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.annotations[annotation] = value
	return nil
}

func (l *sharedLease) copy() *sharedLease {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &sharedLease{annotations: maps.Clone(l.annotations)}
}

func TestTheNextLeaderCountsRecentRemovals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, lease := runningFleet(t), &sharedLease{annotations: map[string]string{}}
		var atCrash *sharedLease
		first.Lead(t.Context(), lease, lease, func(ctx context.Context, save func(context.Context) error) {
			synctest.Wait()
			require.Equal(t, 7, first.remove(0, 7))
			require.NoError(t, save(ctx))
			atCrash = lease.copy()
		})
		next := runningFleet(t)
		next.limit.Carrying = 93
		next.Lead(t.Context(), atCrash, atCrash, func(context.Context, func(context.Context) error) {
			require.Equal(t, 3, next.remove(7, 100))
		})
		// A leader that returns does not count its own removals twice.
		first.Lead(t.Context(), lease, lease, func(context.Context, func(context.Context) error) {
			require.Equal(t, 3, first.remove(7, 100))
		})
	})
}

func TestADeletedNodeKeepsItsSlotForAWhile(t *testing.T) {
	for repaired, kept := range map[bool]time.Duration{false: 10 * time.Minute, true: time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			key, lease := Key{Closing, "ReadinessRule/g"}, &sharedLease{annotations: map[string]string{}}
			first, next := runningFleet(t), runningFleet(t)
			first.SetLimit(key, Limit{Slots: 1, Repaired: repaired})
			next.SetLimit(key, Limit{Slots: 1, Repaired: repaired})
			first.Lead(t.Context(), lease, lease, func(context.Context, func(context.Context) error) {
				synctest.Wait()
				first.Update("a", Usage{Confirmed: []Key{key}})
				first.Release("a")
				require.False(t, first.HasSlot(key, "b"))
			})
			next.Lead(t.Context(), lease, lease, func(context.Context, func(context.Context) error) {
				time.Sleep(kept - time.Second)
				require.False(t, next.HasSlot(key, "b"))
				time.Sleep(time.Minute + 10*time.Second)
				require.True(t, next.HasSlot(key, "b"))
			})
			require.Empty(t, lease.annotations[RecentAnnotation])
		})
	}
}

func TestANewLeaderKeepsAHoldThatItReadOfBeforeTheReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, lease := runningFleet(t), &sharedLease{annotations: map[string]string{}}
		stored := v1alpha1.Hold{ID: "earlier", Nodes: 1}
		f.SetStored(ruleID, Stored{Rule: f.limit.Rule, Hold: stored})
		f.MayRemove(ruleID, "0")
		f.Lead(t.Context(), lease, lease, func(context.Context, func(context.Context) error) {
			require.Equal(t, 0, f.remove(0, 1))
			require.Equal(t, stored.ID, f.Holds()[ruleID].ID)
		})
	})
}
