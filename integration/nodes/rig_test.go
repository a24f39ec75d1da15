// Package nodes tests label rules, pools and gates with the real binaries on a real API server.
package nodes

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

var shared *testenv.Cluster

func TestMain(m *testing.M) {
	var err error
	if shared, err = testenv.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := shared.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// rig is an executor, a planner and stand-ins for probes, on a cluster with no nodes and no policies.
type rig struct {
	*clustertest.Cluster

	t                 *testing.T
	executor, planner *testenv.Service
	probes            *simulate.Fleet
}

func newRig(t *testing.T) *rig {
	t.Cleanup(func() {
		ctx, all := context.Background(), metav1.ListOptions{}
		for _, kind := range []v1alpha1.Kind{v1alpha1.KindLabelRule, v1alpha1.KindDevicePool, v1alpha1.KindReadinessRule} {
			assert.NoError(t, shared.Dynamic.Resource(kind.Resource()).DeleteCollection(ctx, metav1.DeleteOptions{}, all))
		}
		assert.NoError(t, shared.Client.CoreV1().Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, all))
		assert.NoError(t, shared.Client.CoreV1().Events("default").DeleteCollection(ctx, metav1.DeleteOptions{}, all))
		assert.NoError(t, shared.Client.CoordinationV1().Leases("default").DeleteCollection(ctx, metav1.DeleteOptions{}, all))
	})
	r := &rig{Cluster: clustertest.Use(t, shared), t: t}
	r.executor = r.StartExecutor()
	r.planner = r.StartPlanner("--executor="+r.executor.Address, "--warm-up=0")
	require.NoError(t, r.planner.WaitReady(t.Context()))
	r.probes = probesFor(t, r.planner)
	return r
}

func probesFor(t *testing.T, planner *testenv.Service) *simulate.Fleet {
	probes := simulate.NewFleet(func(options ...grpc.DialOption) (*grpc.ClientConn, error) {
		return (&rpc.ClientOptions{Insecure: true}).Dial(rpc.Planner, planner.Address, options...)
	})
	t.Cleanup(probes.Close)
	return probes
}

// server scans a synthetic GPU server, after doing something to it.
func server(t *testing.T, damage ...func(*sysfstest.Tree) error) *pb.Inventory {
	tree, err := sysfstest.GPUServer().Write(t.TempDir())
	require.NoError(t, err)
	for _, do := range damage {
		require.NoError(t, do(tree))
	}
	scanner, err := scan.New(tree.Root)
	require.NoError(t, err)
	inventory, err := scanner.Scan()
	require.NoError(t, err)
	return inventory
}

func (r *rig) report(inventory *pb.Inventory, names ...string) {
	for _, name := range names {
		require.NoError(r.t, r.probes.Set(name, simulate.ForNode(inventory, name)))
	}
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("node-%03d", i))
	}
	return names
}

func (r *rig) each(names []string, do func(name string) error) {
	r.t.Helper()
	var group errgroup.Group
	for _, name := range names {
		group.Go(func() error { return do(name) })
	}
	require.NoError(r.t, group.Wait())
}

// create makes Nodes that are all like the given one.
func (r *rig) create(like corev1.Node, names ...string) {
	r.t.Helper()
	r.each(names, func(name string) error {
		node := like.DeepCopy()
		node.Name = name
		_, err := r.Client.CoreV1().Nodes().Create(r.t.Context(), node, metav1.CreateOptions{})
		return err
	})
}

// patch goes to nodes/status, which takes metadata too.
func (r *rig) patch(body string, names ...string) {
	r.t.Helper()
	r.each(names, func(name string) error {
		_, err := r.Client.CoreV1().Nodes().Patch(r.t.Context(), name, types.StrategicMergePatchType, []byte(body), metav1.PatchOptions{}, "status")
		return err
	})
}

func (r *rig) policy(kind v1alpha1.Kind, name, spec string) {
	r.t.Helper()
	r.Apply(manifest(kind, name, spec))
}

func manifest(kind v1alpha1.Kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: nodemuster.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name, spec)
}

func (r *rig) examples(names ...string) {
	r.t.Helper()
	var args []string
	for _, name := range names {
		args = append(args, "-f", testenv.Root()+"/deploy/examples/"+name+".yaml")
	}
	r.Kubectl(append([]string{"apply"}, args...)...)
}

func (r *rig) node(name string) *corev1.Node {
	r.t.Helper()
	node, err := r.Client.CoreV1().Nodes().Get(r.t.Context(), name, metav1.GetOptions{})
	require.NoError(r.t, err)
	return node
}

func (r *rig) await(what string, holds func(*corev1.Node) bool, names ...string) {
	r.t.Helper()
	for _, name := range names {
		clustertest.Eventually(r.t, func(t *assert.CollectT) {
			node, err := r.Client.CoreV1().Nodes().Get(r.t.Context(), name, metav1.GetOptions{})
			require.NoError(t, err)
			require.True(t, holds(node), "%s: want %s; have %v %v %v", name, what, node.Labels, node.Annotations, node.Spec.Taints)
		})
	}
}

// awaitLabel takes the empty value to mean absent.
func (r *rig) awaitLabel(key, value string, names ...string) {
	r.t.Helper()
	r.await(key+"="+value, func(node *corev1.Node) bool { return node.Labels[key] == value }, names...)
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func (r *rig) awaitTaint(key string, present bool, names ...string) {
	r.t.Helper()
	r.await(fmt.Sprint("taint ", key, " ", present), func(node *corev1.Node) bool { return hasTaint(node, key) == present }, names...)
}

// awaitStatus waits for a status of the rule's present generation that passes a check, and returns it.
func (r *rig) awaitStatus(kind v1alpha1.Kind, name string, check func(*assert.CollectT, v1alpha1.ReadinessRuleStatus)) v1alpha1.ReadinessRuleStatus {
	r.t.Helper()
	return clustertest.AwaitPolicy(r.t, r.Dynamic.Resource(kind.Resource()), name, func(t *assert.CollectT, rule *v1alpha1.ReadinessRule) { check(t, rule.Status) }).Status
}

func (r *rig) awaitCounts(kind v1alpha1.Kind, name string, want v1alpha1.NodeCounts) v1alpha1.ReadinessRuleStatus {
	r.t.Helper()
	return r.awaitStatus(kind, name, func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) { assert.Equal(t, want, status.Nodes) })
}

func requireCondition(t *testing.T, status v1alpha1.ReadinessRuleStatus, name string, truth metav1.ConditionStatus, reason, message string) {
	t.Helper()
	condition := meta.FindStatusCondition(status.Conditions, name)
	require.NotNil(t, condition)
	require.Equal(t, []string{string(truth), reason}, []string{string(condition.Status), condition.Reason}, condition.Message)
	require.Contains(t, condition.Message, message)
}

// catchUp returns once the planner has decided on every node, and nothing is queued. It
// shows that nothing more will happen without guessing how long that would have taken.
func (r *rig) catchUp() {
	r.t.Helper()
	name := fmt.Sprint("probe-", time.Now().UnixNano())
	r.policy(v1alpha1.KindLabelRule, name, `dryRun: true, nodeSelector: {matchLabels: {selects: none}}, labels: [{key: k, value: v}]`)
	r.awaitCounts(v1alpha1.KindLabelRule, name, v1alpha1.NodeCounts{})
	r.awaitMetric(r.planner, "nodemuster_queued_actions 0")
}

// history returns a function that gives every version of the Node "a" from now until it is called.
func (r *rig) history() func() []*corev1.Node {
	const name = "a"
	first := r.node(name)
	changes, err := r.Client.CoreV1().Nodes().Watch(r.t.Context(),
		metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: first.ResourceVersion})
	require.NoError(r.t, err)
	return func() []*corev1.Node {
		defer changes.Stop()
		versions, last := []*corev1.Node{first}, r.node(name).ResourceVersion
		for versions[len(versions)-1].ResourceVersion != last {
			versions = append(versions, (<-changes.ResultChan()).Object.(*corev1.Node))
		}
		return versions
	}
}
