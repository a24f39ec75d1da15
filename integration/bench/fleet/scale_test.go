package fleet

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

// BenchmarkPlannerAlone does the planner's part of the job with no API server and no connections.
func BenchmarkPlannerAlone(b *testing.B) {
	nfd, err := os.ReadFile(testenv.Example("nfd-labels"))
	require.NoError(b, err)
	hardware := mixed.Hardware(b, (*sysfstest.Tree).AddHost)
	for name, manifests := range map[string][]string{"3": rules(3), "200": rules(200), "nfd": strings.Split(string(nfd), "\n---\n")[1:]} {
		for _, size := range []int{500, 5000, 20000} {
			b.Run(fmt.Sprintf("rules=%s/nodes=%d", name, size), func(b *testing.B) {
				f := nodecontroller.New(reconciletest.Env(b, &rest.Config{}), nodecontroller.Hooks{TotalsChanged: func(string) {}, Changed: func(string) {}})
				f.SetRules(compile(b, manifests))
				heap, began := liveHeap(), time.Now()
				nodes := make([]*pb.Node, size)
				for i := range size {
					node := kube.PruneNode(mixed.Node(i))
					nodes[i], node.Uid, node.ResourceVersion = node, node.GetName(), "1"
					m, err := machine.New(proto.CloneOf(hardware(i)))
					require.NoError(b, err)
					f.SetNode(node)
					require.NoError(b, f.Inventory.Report(b.Context(), node.GetName(), m, inventory.Session{Connection: rpc.Connection{Closed: b.Context().Done()}}))
				}
				f.NodesListed()
				go f.Run(b.Context())
				require.Eventually(b, f.Synced, timeout, time.Millisecond)
				for i, node := range nodes {
					action := f.Take(node.GetName()).GetNode()
					require.NotNil(b, action)
					f.Done(action.GetName(), &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: "2"})
					f.SetNode(published(node, action))
					nodes[i] = nil
					require.Nil(b, f.Take(action.GetName()))
				}
				b.ReportMetric(float64(time.Since(began).Microseconds())/float64(size), "µs/node")
				b.ReportMetric((liveHeap()-heap)/float64(size)/1024, "KiB/node")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func compile(b *testing.B, manifests []string) *node.Rules {
	var compiled []*node.Rule
	for i, text := range manifests {
		object := testenv.Parse(b, "%s", text)
		rule := node.Compile(v1alpha1.Kind(object.GetKind()), object, ownership.DefaultAllowedDomains())
		require.NoError(b, rule.Err)
		rule.UID = strconv.Itoa(i)
		compiled = append(compiled, rule)
	}
	return node.NewRules(compiled, node.Options{})
}

// published returns the node after an action that only adds keys.
func published(before *pb.Node, action *pb.NodeAction) *pb.Node {
	node := proto.CloneOf(before)
	node.ResourceVersion, node.Labels, node.Annotations, node.Resources = "2", maps.Clone(before.GetLabels()), map[string]string{}, map[string]string{}
	fields := map[pb.Field]map[string]string{
		pb.Field_FIELD_LABEL: node.GetLabels(), pb.Field_FIELD_ANNOTATION: node.GetAnnotations(), pb.Field_FIELD_RESOURCE: node.GetResources(),
	}
	for _, step := range action.GetSteps() {
		for _, change := range step.GetChanges() {
			fields[change.GetField()][change.GetKey()] = change.GetTo()
		}
	}
	return node
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The first leaves what pools and clean-ups hold.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
