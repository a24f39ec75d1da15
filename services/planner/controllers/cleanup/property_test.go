package cleanup

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// Whatever nodes, edits and failovers do, a target goes only after its node has been away
// for a whole grace period without a break; and in the end every such target does go.
func TestNothingAliveIsEverDeleted(t *testing.T) {
	const grace = time.Hour
	names := []string{"a", "b", "c", "d", "e", "f"}
	specs := []string{"", "dryRun: true", "mode: Disabled", "maxMissingNodes: 0", "maxMissingNodes: 100%"}

	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			random, r, leftAt := rand.New(rand.NewPCG(seed, 0)), newRig(t), map[string]time.Time{}
			r.pin(names...)
			r.apply("p", "gracePeriod: 1h")
			leader, follower := r.start(), r.start()
			r.lead(leader)
			r.pass(time.Minute)

			checked := map[string]bool{}
			for range 60 {
				switch name := names[random.IntN(len(names))]; random.IntN(6) {
				case 0:
					r.apply("p", "gracePeriod: 1h\n"+specs[random.IntN(len(specs))])
				case 1:
					leader.stop()
					leader, follower = follower, leader
					r.lead(leader)
				default:
					if r.nodes[name] == nil {
						r.addNode(name, "")
						delete(leftAt, name)
					} else {
						r.removeNode(name)
						leftAt[name] = time.Now()
					}
				}
				r.pass(time.Duration(random.IntN(40)) * time.Minute)
				for name, at := range r.deleted {
					since, away := leftAt[name]
					require.True(t, checked[name] || away && at.Sub(since) >= grace, "seed %d: %s was deleted early", seed, name)
					checked[name] = true
				}
			}

			r.apply("p", "{gracePeriod: 1h, maxMissingNodes: 100%}")
			r.pass(2 * grace)
			for name := range leftAt {
				require.Contains(t, r.deleted, name, "seed %d", seed)
			}
		})
	}
}
