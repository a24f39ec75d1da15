package aws

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

const (
	zone      = "us-east-1a"
	nicPolicy = v1alpha1.KindNICPolicy
	// These are from the shipped example.
	example   = "storage-client"
	dataNICs  = "example.com/data-nics"
	gateTaint = "startup-taint.cluster-autoscaler.kubernetes.io/storage-client"
)

// fixture is a cluster, an account, and a planner and an executor that may use it. Its tests run one after another, and
// each has nodes and policies of its own.
type fixture struct {
	*testenv.Cluster

	t                 *testing.T
	ec2               *ec2fake.Fake
	subnet            string
	planner, executor *testenv.Service
	probes            *simulate.Fleet
}

func TestAttachingENIs(t *testing.T) {
	f := &fixture{t: t, ec2: ec2fake.New(ec2fake.Config{})}
	f.ec2.Listen(t)
	f.Cluster, f.subnet = testenv.Start(t), f.ec2.AddSubnet(zone, "10.0.0.0/20")
	f.startServices("--aws")
	f.probes = testenv.SimulateProbes(t, f.planner.Address, testenv.Insecure)

	for _, test := range []struct {
		name string
		run  func(*fixture)
	}{
		{"the storage client example", theStorageClientExample},
		{"previews", previews},
		{"failures are named", failuresAreNamed},
		{"renaming and restoring", renamingAndRestoring},
		{"cloud churn", cloudChurn},
		{"outages", outages},
		{"under the chart", underTheChart},
	} {
		t.Run(test.name, func(t *testing.T) {
			own := *f
			own.Cluster, own.t = f.For(t), t
			test.run(&own)
		})
	}
}

func (f *fixture) startServices(flags ...string) {
	f.executor = f.StartExecutor(flags...)
	f.planner = f.StartPlanner(append(flags, "--executor="+f.executor.Address, "--warm-up=1s")...)
}

// launch adds an instance that takes eight ENIs, and its Node, with the label example.com/GROUP.
func (f *fixture) launch(name, group string) ec2fake.Instance {
	instance := f.ec2.AddInstance("m5.4xlarge", f.subnet)
	f.CreateNodes(corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"example.com/" + group: "true"}},
		Spec:       corev1.NodeSpec{ProviderID: instance.ProviderID()},
	}, name)
	return instance
}

func spec(group, aws string) string {
	return fmt.Sprintf(`nodeSelector: {matchLabels: {example.com/%s: "true"}}, aws: {%s}`, group, aws)
}

func (f *fixture) muster(args ...string) string {
	return f.Muster(append(args, "--insecure", "--planner="+f.planner.Address)...)
}

// ours returns the ENIs that nodemuster has created for an instance, attached or not.
func (f *fixture) ours(instance ec2fake.Instance) []ec2fake.Interface {
	return slices.DeleteFunc(f.ec2.Interfaces(), func(n ec2fake.Interface) bool { return n.Tags[eni.TagInstance] != instance.ID })
}

// awaitENIs waits until an instance has exactly that many of ours, all attached and all deleted with it.
func (f *fixture) awaitENIs(instance ec2fake.Instance, count int) {
	f.t.Helper()
	testenv.Eventually(f.t, func(t *assert.CollectT) {
		ours := f.ours(instance)
		require.Len(t, ours, count)
		for _, n := range ours {
			require.True(t, n.Attachment.DeleteOnTermination)
		}
	})
}

func (f *fixture) ec2Writes() int {
	return len(slices.DeleteFunc(f.ec2.Calls(), func(c ec2fake.Call) bool { return strings.HasPrefix(c.Action, "Describe") }))
}

func (f *fixture) awaitCounts(name string, want v1alpha1.NodeCounts) {
	f.t.Helper()
	testenv.AwaitPolicy(f.Policies(nicPolicy), name, func(t *assert.CollectT, policy *v1alpha1.NICPolicy) {
		assert.Equal(t, want, policy.Status.Nodes, "%v", policy.Status.Failures)
	})
}

func (f *fixture) awaitDegraded(name string, texts ...string) {
	f.t.Helper()
	f.Policies(nicPolicy).AwaitCondition(name, v1alpha1.ConditionDegraded, texts...)
}

// entry is one NIC in the example's annotation.
type entry struct {
	MAC    string `json:"mac_address"`
	IP     string `json:"primary_ip"`
	Subnet string `json:"subnet_cidr_block"`
}

// awaitPublished waits until a node of the example is open, and publishes exactly the four ENIs that EC2 has for it.
func (f *fixture) awaitPublished(name string, instance ec2fake.Instance) {
	f.t.Helper()
	testenv.Await(f.Core("nodes", ""), name, func(t *assert.CollectT, node *corev1.Node) {
		var want, got []entry
		for _, n := range f.ours(instance) {
			want = append(want, entry{n.MAC, n.Address.String(), "10.0.0.0/20"})
		}
		require.NoError(t, json.Unmarshal([]byte(node.Annotations[dataNICs]), &got), node.Annotations)
		require.ElementsMatch(t, want, got)
		require.True(t, isPublished(node))
		require.False(t, testenv.HasTaint(node, gateTaint))
	})
}

func isPublished(node *corev1.Node) bool {
	return node.Status.Capacity.Name(dataNICs, "").Value() == 4 && strings.Count(node.Annotations[dataNICs], "mac_address") == 4
}
