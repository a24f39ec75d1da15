package nodes

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	gpuCount   = "example.com/gpu.count"
	infiniband = "example.com/infiniband"
	countGPUs  = `when: size(gpus) > 0, labels: [{key: example.com/gpu.count, valueExpression: string(size(gpus))}]`
)

func (f *fixture) awaitResource(count int64, names ...string) {
	f.t.Helper()
	f.AwaitNodes("the resource", func(node *corev1.Node) bool {
		return node.Status.Capacity.Name(infiniband, "").Value() == count && node.Status.Allocatable.Name(infiniband, "").Value() == count
	}, names...)
}

func TestFromSysfsToNode(t *testing.T) {
	f := newFixture(t)
	f.ApplyExamples("gpu-labels", "pool-infiniband")
	f.CreateNodes(corev1.Node{}, "a")
	f.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 1, Unknown: 1})
	history := f.RecordNode("a")

	tree := testenv.WriteMachine(t, sysfstest.GPUServer())
	f.StartProbe("a", "--planner="+f.planner.Address, "--sysroot="+tree.Root, "--scan-interval=100ms")
	f.awaitResource(8, "a")
	node := f.Node("a")
	require.Equal(t, "8", node.Labels[gpuCount])
	var listed []struct{ PCIAddress, Interface, MAC string }
	require.NoError(t, json.Unmarshal([]byte(node.Annotations[infiniband]), &listed))
	require.Len(t, listed, 8)
	require.Equal(t, []string{sysfstest.InfiniBandAddress(0), "ib0"}, []string{listed[0].PCIAddress, listed[0].Interface})
	require.NotEmpty(t, listed[0].MAC)
	requireCondition(t, f.awaitCounts(v1alpha1.KindDevicePool, "infiniband", v1alpha1.NodeCounts{Selected: 1, Converged: 1}), "Ready", "True", "Enforcing", "")
	require.Regexp(t, `infiniband +example.com/infiniband +True +1 +1 +1 +0 +0 +0 +0 `, f.Kubectl("get", "devicepools"))

	require.NoError(t, tree.Remove(sysfstest.InfiniBandAddress(2)))
	f.awaitResource(7, "a")
	status := f.awaitCounts(v1alpha1.KindDevicePool, "infiniband", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "Shortfall", "a: found 7 of 8 devices")

	f.Kubectl("delete", "devicepool", "infiniband")
	f.awaitResource(0, "a")
	for _, version := range history() {
		listed = nil
		if text, annotated := version.Annotations[infiniband]; annotated {
			require.NoError(t, json.Unmarshal([]byte(text), &listed))
		}
		require.EqualValues(t, len(listed), version.Status.Capacity.Name(infiniband, "").Value(), "the annotation and the resource must move together")
	}
}

func TestOneWriteToPublishAndNoneAtRestOrOnRestart(t *testing.T) {
	f, names := newFixture(t), numbered(20)
	f.CreateNodes(corev1.Node{}, names...)
	f.ApplyExamples("gpu-labels", "pool-infiniband", "gate-missing-devices")
	f.catchUp()

	before := f.Requests()
	f.report(gpuServer(t), names...)
	for kind, name := range map[v1alpha1.Kind]string{v1alpha1.KindLabelRule: "gpus", v1alpha1.KindDevicePool: "infiniband", v1alpha1.KindReadinessRule: "all-devices"} {
		f.awaitCounts(kind, name, v1alpha1.NodeCounts{Selected: 20, Converged: 20})
	}
	made := f.Requests().Since(before)
	require.Equal(t, []int{20, 0}, []int{made.Writes("nodes", "nodes/status"), made.Count("GET", "nodes")})

	f.PatchNodes(`{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"2030-01-01T00:00:00Z"}]}}`, names...)
	require.NoError(t, f.planner.Restart(t.Context()))
	f.catchUp()
	f.probes.Close()
	require.NoError(t, f.executor.Restart(t.Context()))
	require.NoError(t, f.planner.Restart(t.Context()))
	f.catchUp()
	require.Equal(t, 40, f.Requests().Since(before).Writes("nodes", "nodes/status"), "only the heartbeats may be added")
}

const refuseOneNode = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}]
  validations: [{expression: 'object.metadata.name != "refused"', message: this node is off limits}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse}
spec: {policyName: refuse, validationActions: [Deny]}
`

func TestOneNodeNeverHoldsBackAnother(t *testing.T) {
	f, healthy := newFixture(t), numbered(30)
	f.CreateNodes(corev1.Node{}, append(healthy, "refused", "silent", "deleted")...)
	f.Apply(refuseOneNode)
	testenv.Eventually(t, func(collect *assert.CollectT) {
		_, err := f.Client.CoreV1().Nodes().Patch(t.Context(), "refused", types.MergePatchType, []byte(`{}`), metav1.PatchOptions{})
		assert.ErrorContains(collect, err, "off limits")
	})
	f.ApplyPolicy(v1alpha1.KindLabelRule, "gpus", countGPUs)
	f.catchUp()

	// With the executor paused, the deleted node's action is in flight when it goes.
	require.NoError(t, f.executor.Pause())
	f.report(gpuServer(t), "deleted")
	f.AwaitMetric(f.planner, `nodemuster_rule_nodes{kind="LabelRule",rule="gpus",state="pending"} 1`)
	f.report(gpuServer(t), append(healthy, "refused")...)
	f.Kubectl("delete", "node", "deleted")
	require.NoError(t, f.executor.Resume())

	f.AwaitLabel(gpuCount, "8", healthy...)
	status := f.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 32, Converged: 30, Unknown: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "WriteRefused", "this node is off limits")
	require.Equal(t, "refused", status.Failures[0].Node)

	f.Kubectl("delete", "validatingadmissionpolicybinding", "refuse")
	f.AwaitLabel(gpuCount, "8", "refused")
	status = f.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 32, Converged: 31, Unknown: 1})
	requireCondition(t, status, "Degraded", "False", "AsExpected", "")
	require.Empty(t, status.Failures)
}

func TestAResourceIsRepairedButNeverFoughtOver(t *testing.T) {
	f := newFixture(t)
	f.ApplyExamples("gpu-labels", "pool-infiniband")
	f.CreateNodes(corev1.Node{}, "a")
	f.report(gpuServer(t), "a")
	f.awaitResource(8, "a")
	asKubelet := func(count string) {
		body := `{"status":{"capacity":{"example.com/infiniband":"` + count + `"},"allocatable":{"example.com/infiniband":"` + count + `"}}}`
		_, err := f.Client.CoreV1().Nodes().Patch(t.Context(), "a", types.StrategicMergePatchType, []byte(body), metav1.PatchOptions{FieldManager: "kubelet"}, "status")
		require.NoError(t, err)
	}
	asKubelet("0")
	f.awaitResource(8, "a")

	annotations := f.Node("a").Annotations
	f.Kubectl("delete", "node", "a")
	f.CreateNodes(corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}, "a")
	f.awaitResource(8, "a")

	asKubelet("1000")
	status := f.awaitCounts(v1alpha1.KindDevicePool, "infiniband", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "Conflict", "belongs to a device plugin")
	f.AwaitNodes("no annotation", func(node *corev1.Node) bool { return node.Annotations[infiniband] == "" }, "a")
	f.awaitResource(1000, "a")
}

func TestOnlyOurs(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"mine": "too"}}}, "a")
	f.CreateNodes(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{gpuCount: "theirs"}}}, "foreign")
	f.report(gpuServer(t), "a", "foreign")
	f.ApplyPolicy(v1alpha1.KindLabelRule, "first", countGPUs)
	f.ApplyPolicy(v1alpha1.KindLabelRule, "other", `labels: [{key: stays, value: v}]`)
	status := f.awaitCounts(v1alpha1.KindLabelRule, "first", v1alpha1.NodeCounts{Selected: 2, Converged: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "Conflict", "foreign: label example.com/gpu.count was set by someone else")

	history := f.RecordNode("a")
	f.ApplyPolicy(v1alpha1.KindLabelRule, "second", countGPUs)
	f.Kubectl("delete", "labelrule", "first")
	f.AwaitNodes("the new owner", func(node *corev1.Node) bool {
		return strings.Contains(node.Annotations[ownership.RecordAnnotation], "second")
	}, "a")
	for _, version := range history() {
		require.Equal(t, "8", version.Labels[gpuCount], "a rename must leave no gap")
	}

	f.AwaitLabel("stays", "v", "a", "foreign")
	f.probes.Close()
	f.planner.Kill()
	f.Kubectl("delete", "labelrule", "second")
	require.NoError(t, f.planner.Start())
	f.AwaitLabel(gpuCount, "", "a")
	f.catchUp()
	require.Equal(t, map[string]string{"mine": "too", "stays": "v"}, f.Node("a").Labels)
	require.Equal(t, map[string]string{gpuCount: "theirs", "stays": "v"}, f.Node("foreign").Labels)
}

func TestABrokenOrPreviewingRuleIsFrozen(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(corev1.Node{}, "a")
	f.report(gpuServer(t), "a")
	f.ApplyPolicy(v1alpha1.KindLabelRule, "gpus", countGPUs)
	f.AwaitLabel(gpuCount, "8", "a")
	history := f.RecordNode("a")

	f.ApplyPolicy(v1alpha1.KindLabelRule, "gpus", `when: "gpus.exists(g, g.vendor == 1)", labels: [{key: other, value: v}]`)
	status := f.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Ready", "False", "InvalidRule", "spec.when: 1:17: undefined field 'vendor'")

	f.ApplyPolicy(v1alpha1.KindLabelRule, "gpus", `dryRun: true, labels: [{key: other, value: v}]`)
	requireCondition(t, f.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 1, Pending: 1}), "Ready", "True", "DryRun", "")
	f.catchUp()
	require.Len(t, history(), 1)
}

func TestAMissingCRDBlocksOnlyItsOwnPolicies(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(corev1.Node{}, "a")
	f.report(gpuServer(t), "a")
	f.ApplyExamples("gpu-labels", "pool-infiniband")
	f.awaitResource(8, "a")

	f.planner.Kill()
	const serve = `[{"op":"replace","path":"/spec/versions/0/served","value":%t}]`
	f.Kubectl("patch", "crd", "devicepools.nodemuster.io", "--type=json", "-p", fmt.Sprintf(serve, false))
	require.NoError(t, f.planner.Start())
	f.ApplyPolicy(v1alpha1.KindLabelRule, "other", `labels: [{key: works, value: v}]`)
	f.AwaitLabel("works", "v", "a")
	f.catchUp()
	f.awaitResource(8, "a")

	f.PatchNodes(`{"status":{"capacity":{"example.com/infiniband":"0"}}}`, "a")
	f.Kubectl("patch", "crd", "devicepools.nodemuster.io", "--type=json", "-p", fmt.Sprintf(serve, true))
	f.awaitResource(8, "a")
}

func TestAPoolsAnnotationCanBeReshaped(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(corev1.Node{}, "a")
	f.ApplyExamples("pool-reshaped")
	nic := func(address string, primary bool, addresses ...string) *pb.Device {
		interfaces := []*pb.Interface{{Name: "eth", Mac: "02:00:00:00:00:01", Addresses: addresses}}
		return &pb.Device{PciAddress: address, Kind: &pb.Device_Nic{Nic: &pb.Nic{Primary: primary, Interfaces: interfaces}}}
	}
	require.NoError(t, f.probes.Set("a", &pb.Inventory{Complete: true, Devices: []*pb.Device{
		nic("0000:00:05.0", true, "192.0.2.1/24"), nic("0000:00:06.0", false, "2001:db8::1/64", "192.0.2.130/25"), nic("0000:00:07.0", false),
	}}))
	f.AwaitNodes("the annotation", func(node *corev1.Node) bool {
		return node.Annotations["example.com/storage-nics"] ==
			`[{"mac_address":"02:00:00:00:00:01","primary_ip":"192.0.2.130","subnet_cidr_block":"192.0.2.128/25"}]`
	}, "a")

	history, taken := f.RecordNode("a"), &pb.Device{PciAddress: "0000:00:06.0", Driver: "vfio-pci", Kind: &pb.Device_Nic{Nic: &pb.Nic{}}}
	require.NoError(t, f.probes.Set("a", &pb.Inventory{Complete: true, Devices: []*pb.Device{taken, nic("0000:00:07.0", false, "192.0.2.7/25")}}))
	f.AwaitNodes("the entry that the NIC had before the client took it", func(node *corev1.Node) bool {
		return node.Annotations["example.com/storage-nics"] ==
			`[{"mac_address":"02:00:00:00:00:01","primary_ip":"192.0.2.130","subnet_cidr_block":"192.0.2.128/25"},`+
				`{"mac_address":"02:00:00:00:00:01","primary_ip":"192.0.2.7","subnet_cidr_block":"192.0.2.0/25"}]`
	}, "a")
	require.Len(t, history(), 2)
}

func TestWhatASchemaCanRefuseIsRefusedAtApply(t *testing.T) {
	const check = `checks: [{name: c, expression: "true"}], `
	const taint = `taint: {key: k, effect: NoSchedule}`
	for want, text := range map[string]string{
		"set at least one label":            testenv.Manifest(v1alpha1.KindLabelRule, "r", `when: "true"`),
		"exactly one of value and":          testenv.Manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k}]`),
		"a label's value is at most":        testenv.Manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k, value: "a b"}]`),
		"Duplicate value":                   testenv.Manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k, value: a}, {key: k, value: b}]`),
		"nodemuster's own":                  testenv.Manifest(v1alpha1.KindLabelRule, "r", `annotations: [{key: nodemuster.io/record, value: v}]`),
		"operator must be":                  testenv.Manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k, value: v}], nodeSelector: {matchExpressions: [{key: k, operator: Is}]}`),
		"may not be more than 4096":         testenv.Manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k, value: v}], when: `+strings.Repeat("x", 4097)),
		"must be an extended resource":      testenv.Manifest(v1alpha1.KindDevicePool, "r", `select: "true", resourceName: cpu`),
		"set resourceName, annotation":      testenv.Manifest(v1alpha1.KindDevicePool, "r", `select: "true"`),
		"spec.count: Invalid value: 0":      testenv.Manifest(v1alpha1.KindDevicePool, "r", `select: "true", annotation: a, count: 0`),
		"nothing to check":                  testenv.Manifest(v1alpha1.KindReadinessRule, "r", taint),
		`spec.taint.key: Invalid value`:     testenv.Manifest(v1alpha1.KindReadinessRule, "r", check+`taint: {key: "a b", effect: NoSchedule}`),
		"a percentage from 0% to 100%":      testenv.Manifest(v1alpha1.KindReadinessRule, "r", check+taint+`, maxUnavailable: 101%`),
		"must be a number of nodes":         testenv.Manifest(v1alpha1.KindReadinessRule, "r", check+taint+`, maxUnavailable: -1`),
		"a duration such as 90s":            testenv.Manifest(v1alpha1.KindReadinessRule, "r", check+taint+`, failAfter: 1w`),
		"spec.enforcementMode: Unsupported": testenv.Manifest(v1alpha1.KindReadinessRule, "r", check+taint+`, enforcementMode: once`),
	} {
		assert.ErrorContains(t, shared.TryApply(text), want)
	}
}
