package node

import (
	"cmp"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

var sriovHistories = flag.Uint64("sriov-histories", 100, "how many random histories of an SR-IOV rollout to play")

// rolloutHistory is one random history of edits, pods, reboots and restarts, with what is needed to judge it.
type rolloutHistory struct {
	*sriovFleet

	random *rand.Rand
	log    []string
	// name, count and mistyped are the policy's. maxUnavailable stays the same throughout.
	name                  string
	count, maxUnavailable int
	mistyped              bool
	// broken is the node on which the bad count has been tried since the policy last had another.
	broken  *sriovNode
	deleted sets.Set[string]
}

func TestSRIOVRolloutsThroughRandomHistories(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	for seed := range *sriovHistories {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			h := &rolloutHistory{sriovFleet: newSRIOVFleet(t, 5), random: random, name: "first", count: 4, maxUnavailable: 1 + random.IntN(2), deleted: sets.New[string]()}
			h.observe = h.judge
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("seed %d, maxUnavailable %d:\n%s", seed, h.maxUnavailable, strings.Join(h.log, "\n"))
				}
			})
			h.savePolicy()
			for range 30 {
				h.step()
				time.Sleep([]time.Duration{0, time.Second, 5 * time.Second, time.Minute, 11 * time.Minute}[random.IntN(5)])
				synctest.Wait()
			}
			h.finish()
		})
	}
}

// notef adds a line to the log. The caller holds the lock.
func (h *rolloutHistory) notef(format string, args ...any) {
	if !h.t.Failed() {
		h.log = append(h.log, time.Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
	}
}

func (h *rolloutHistory) savePolicy() {
	spec := v1alpha1.NICPolicySpec{
		SRIOV:          &v1alpha1.VirtualFunctions{Select: v1alpha1.Expression(fmt.Sprint(!h.mistyped)), NumVFs: int32(h.count)},
		MaxUnavailable: new(intstr.FromInt(h.maxUnavailable)),
	}
	rule := node.CompileNICPolicy(&v1alpha1.NICPolicy{ObjectMeta: metav1.ObjectMeta{Name: h.name, UID: types.UID(h.name)}, Spec: spec}, nil)
	h.change(h.nodes[0], func() {
		if h.notef("the policy %s wants %d; mistyped: %t", h.name, h.count, h.mistyped); h.count != badCount {
			h.broken = nil
		}
	})
	h.setRules(node.NewRules([]*node.Rule{rule}, node.Options{Deleted: h.deleted.Clone()}))
}

func (h *rolloutHistory) step() {
	n := h.nodes[h.random.IntN(len(h.nodes))]
	switch h.random.IntN(10) {
	case 0, 1, 2:
		h.count = []int{0, 2, 4, badCount}[h.random.IntN(4)]
		h.savePolicy()
	case 3:
		h.mistyped = !h.mistyped && h.random.IntN(2) == 0
		h.savePolicy()
	case 4:
		h.deleted.Insert("NICPolicy/" + h.name)
		h.change(n, func() { h.name += "x" })
		h.savePolicy()
	case 5:
		h.change(n, func() { h.notef("the planner restarts") })
		h.restartPlanner()
	case 6:
		h.change(n, func() {
			if n.failure == nil { // A reboot would take away the only sign that the node has failed.
				n.count, n.inUse = 0, false
				h.notef("%s reboots", n.GetName())
			}
		})
	default:
		h.change(n, func() {
			n.inUse = !n.inUse && n.count > 0 && !n.isTainted()
			h.notef("%s is in use: %t", n.GetName(), n.inUse)
		})
	}
}

// judge checks each patch, and each change to an adapter.
func (h *rolloutHistory) judge(n *sriovNode, change *pb.AdapterChange) {
	if change == nil {
		record := node.NewNode(n.Node, nil).Record
		h.notef("  %s is patched; tainted: %t; slot: %t; %+v", n.GetName(), n.isTainted(), record.Rules["NICPolicy/"+h.name].Gate.Disrupted(), record.NICs.Adapters)
		tainted := 0
		for _, other := range h.nodes {
			if other.isTainted() {
				tainted++
			}
		}
		assert.LessOrEqual(h.t, tainted, h.maxUnavailable, "more nodes are tainted than maxUnavailable allows")
		return
	}
	h.notef("  %s gets %d", n.GetName(), change.GetConfig().GetNumVfs())
	assert.True(h.t, n.isTainted() || !change.GetAllowDisruption(), "%s is disrupted with no taint", n.GetName())
	if change.GetConfig().GetNumVfs() == badCount {
		h.broken = cmp.Or(h.broken, n)
		assert.Equal(h.t, h.broken.GetName(), n.GetName(), "the bad count has reached a second node")
	}
}

// finish corrects the policy and frees every function. The fleet must then converge within seconds for each node, without
// the periodic reports to prompt it, and must then stay quiet.
func (h *rolloutHistory) finish() {
	h.count, h.mistyped = 6, false
	h.savePolicy()
	for _, n := range h.nodes {
		h.change(n, func() { n.inUse = false })
	}
	time.Sleep(time.Duration(len(h.nodes)) * 6 * time.Second)
	h.mu.Lock()
	patches := h.patches
	for _, n := range h.nodes {
		assert.Equal(h.t, 6, n.count, n.GetName())
		assert.False(h.t, n.isTainted(), n.GetName())
	}
	h.mu.Unlock()
	h.restartPlanner()
	time.Sleep(time.Hour)
	h.mu.Lock()
	defer h.mu.Unlock()
	require.Equal(h.t, patches, h.patches, "the fleet is written to at rest")
}
