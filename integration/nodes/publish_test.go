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
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	gpuCount   = "example.com/gpu.count"
	infiniband = "example.com/infiniband"
	countGPUs  = `when: size(gpus) > 0, labels: [{key: example.com/gpu.count, valueExpression: string(size(gpus))}]`
)

func (r *rig) awaitResource(count int64, names ...string) {
	r.t.Helper()
	r.await("the resource", func(node *corev1.Node) bool {
		return node.Status.Capacity.Name(infiniband, "").Value() == count && node.Status.Allocatable.Name(infiniband, "").Value() == count
	}, names...)
}

func TestFromSysfsToNode(t *testing.T) {
	r := newRig(t)
	r.examples("gpu-labels", "pool-infiniband")
	r.create(corev1.Node{}, "a")
	r.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 1, Unknown: 1})
	history := r.history()

	tree, err := sysfstest.GPUServer().Write(t.TempDir())
	require.NoError(t, err)
	r.StartProbe("a", "--planner="+r.planner.Address, "--sysroot="+tree.Root, "--scan-interval=100ms")
	r.awaitResource(8, "a")
	node := r.node("a")
	require.Equal(t, "8", node.Labels[gpuCount])
	var listed []struct{ PCIAddress, Interface, MAC string }
	require.NoError(t, json.Unmarshal([]byte(node.Annotations[infiniband]), &listed))
	require.Len(t, listed, 8)
	require.Equal(t, []string{sysfstest.InfiniBandAddress(0), "ib0"}, []string{listed[0].PCIAddress, listed[0].Interface})
	require.NotEmpty(t, listed[0].MAC)
	requireCondition(t, r.awaitCounts(v1alpha1.KindDevicePool, "infiniband", v1alpha1.NodeCounts{Selected: 1, Converged: 1}), "Ready", "True", "Enforcing", "")
	require.Regexp(t, `infiniband +example.com/infiniband +True +1 +1 +0 +0 +0`, r.Kubectl("get", "devicepools"))

	require.NoError(t, tree.Remove(sysfstest.InfiniBandAddress(2)))
	r.awaitResource(7, "a")
	status := r.awaitCounts(v1alpha1.KindDevicePool, "infiniband", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "Shortfall", "a: found 7 of 8 devices")

	r.Kubectl("delete", "devicepool", "infiniband")
	r.awaitResource(0, "a")
	for _, version := range history() {
		listed = nil
		if text, annotated := version.Annotations[infiniband]; annotated {
			require.NoError(t, json.Unmarshal([]byte(text), &listed))
		}
		require.EqualValues(t, len(listed), version.Status.Capacity.Name(infiniband, "").Value(), "the annotation and the resource must move together")
	}
}

func TestOneWriteToPublishAndNoneAtRestOrOnRestart(t *testing.T) {
	r, names := newRig(t), numbered(20)
	r.create(corev1.Node{}, names...)
	r.examples("gpu-labels", "pool-infiniband", "gate-missing-devices")
	r.catchUp()

	before := r.Requests()
	r.report(server(t), names...)
	for kind, name := range map[v1alpha1.Kind]string{v1alpha1.KindLabelRule: "gpus", v1alpha1.KindDevicePool: "infiniband", v1alpha1.KindReadinessRule: "all-devices"} {
		r.awaitCounts(kind, name, v1alpha1.NodeCounts{Selected: 20, Converged: 20})
	}
	made := r.Requests().Since(before)
	require.Equal(t, []int{20, 0}, []int{made.Writes("nodes", "nodes/status"), made.Count("GET", "nodes")})

	r.patch(`{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"2030-01-01T00:00:00Z"}]}}`, names...)
	require.NoError(t, r.planner.Restart(t.Context()))
	r.catchUp()
	r.probes.Close()
	require.NoError(t, r.executor.Restart(t.Context()))
	require.NoError(t, r.planner.Restart(t.Context()))
	r.catchUp()
	require.Equal(t, 40, r.Requests().Since(before).Writes("nodes", "nodes/status"), "only the heartbeats may be added")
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
	r, healthy := newRig(t), numbered(30)
	r.create(corev1.Node{}, append(healthy, "refused", "silent", "deleted")...)
	r.Apply(refuseOneNode)
	clustertest.Eventually(t, func(collect *assert.CollectT) {
		_, err := r.Client.CoreV1().Nodes().Patch(t.Context(), "refused", types.MergePatchType, []byte(`{}`), metav1.PatchOptions{})
		assert.ErrorContains(collect, err, "off limits")
	})
	r.policy(v1alpha1.KindLabelRule, "gpus", countGPUs)
	r.catchUp()

	// With the executor paused, the deleted node's action is in flight when it goes.
	require.NoError(t, r.executor.Pause())
	r.report(server(t), "deleted")
	clustertest.Eventually(t, func(collect *assert.CollectT) {
		metrics, _ := r.planner.Metrics(t.Context())
		assert.Contains(collect, metrics, `nodemuster_rule_nodes{kind="LabelRule",rule="gpus",state="pending"} 1`)
	})
	r.report(server(t), append(healthy, "refused")...)
	r.Kubectl("delete", "node", "deleted")
	require.NoError(t, r.executor.Resume())

	r.awaitLabel(gpuCount, "8", healthy...)
	status := r.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 32, Converged: 30, Unknown: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "WriteRefused", "this node is off limits")
	require.Equal(t, "refused", status.Failures[0].Node)

	r.Kubectl("delete", "validatingadmissionpolicybinding", "refuse")
	r.awaitLabel(gpuCount, "8", "refused")
	status = r.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 32, Converged: 31, Unknown: 1})
	requireCondition(t, status, "Degraded", "False", "AsExpected", "")
	require.Empty(t, status.Failures)
}

func TestAResourceIsRepairedButNeverFoughtOver(t *testing.T) {
	r := newRig(t)
	r.examples("gpu-labels", "pool-infiniband")
	r.create(corev1.Node{}, "a")
	r.report(server(t), "a")
	r.awaitResource(8, "a")
	asKubelet := func(count string) {
		body := `{"status":{"capacity":{"example.com/infiniband":"` + count + `"},"allocatable":{"example.com/infiniband":"` + count + `"}}}`
		_, err := r.Client.CoreV1().Nodes().Patch(t.Context(), "a", types.StrategicMergePatchType, []byte(body), metav1.PatchOptions{FieldManager: "kubelet"}, "status")
		require.NoError(t, err)
	}
	asKubelet("0")
	r.awaitResource(8, "a")

	annotations := r.node("a").Annotations
	r.Kubectl("delete", "node", "a")
	r.create(corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}, "a")
	r.awaitResource(8, "a")

	asKubelet("1000")
	status := r.awaitCounts(v1alpha1.KindDevicePool, "infiniband", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "Conflict", "belongs to a device plugin")
	r.await("no annotation", func(node *corev1.Node) bool { return node.Annotations[infiniband] == "" }, "a")
	r.awaitResource(1000, "a")
}

func TestOnlyOurs(t *testing.T) {
	r := newRig(t)
	r.create(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"mine": "too"}}}, "a")
	r.create(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{gpuCount: "theirs"}}}, "foreign")
	r.report(server(t), "a", "foreign")
	r.policy(v1alpha1.KindLabelRule, "first", countGPUs)
	r.policy(v1alpha1.KindLabelRule, "other", `labels: [{key: stays, value: v}]`)
	status := r.awaitCounts(v1alpha1.KindLabelRule, "first", v1alpha1.NodeCounts{Selected: 2, Converged: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "Conflict", "foreign: label example.com/gpu.count was set by someone else")

	history := r.history()
	r.policy(v1alpha1.KindLabelRule, "second", countGPUs)
	r.Kubectl("delete", "labelrule", "first")
	r.await("the new owner", func(node *corev1.Node) bool {
		return strings.Contains(node.Annotations[ownership.RecordAnnotation], "second")
	}, "a")
	for _, version := range history() {
		require.Equal(t, "8", version.Labels[gpuCount], "a rename must leave no gap")
	}

	r.awaitLabel("stays", "v", "a", "foreign")
	r.probes.Close()
	r.planner.Kill()
	r.Kubectl("delete", "labelrule", "second")
	require.NoError(t, r.planner.Start())
	r.awaitLabel(gpuCount, "", "a")
	r.catchUp()
	require.Equal(t, map[string]string{"mine": "too", "stays": "v"}, r.node("a").Labels)
	require.Equal(t, map[string]string{gpuCount: "theirs", "stays": "v"}, r.node("foreign").Labels)
}

func TestABrokenOrPreviewingRuleIsFrozen(t *testing.T) {
	r := newRig(t)
	r.create(corev1.Node{}, "a")
	r.report(server(t), "a")
	r.policy(v1alpha1.KindLabelRule, "gpus", countGPUs)
	r.awaitLabel(gpuCount, "8", "a")
	history := r.history()

	r.policy(v1alpha1.KindLabelRule, "gpus", `when: "gpus.exists(g, g.vendor == 1)", labels: [{key: other, value: v}]`)
	status := r.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Ready", "False", "InvalidRule", "spec.when: 1:17: undefined field 'vendor'")

	r.policy(v1alpha1.KindLabelRule, "gpus", `dryRun: true, labels: [{key: other, value: v}]`)
	requireCondition(t, r.awaitCounts(v1alpha1.KindLabelRule, "gpus", v1alpha1.NodeCounts{Selected: 1, Pending: 1}), "Ready", "True", "DryRun", "")
	r.catchUp()
	require.Len(t, history(), 1)
}

func TestAMissingCRDBlocksOnlyItsOwnPolicies(t *testing.T) {
	r := newRig(t)
	r.create(corev1.Node{}, "a")
	r.report(server(t), "a")
	r.examples("gpu-labels", "pool-infiniband")
	r.awaitResource(8, "a")

	r.planner.Kill()
	const serve = `[{"op":"replace","path":"/spec/versions/0/served","value":%t}]`
	r.Kubectl("patch", "crd", "devicepools.nodemuster.io", "--type=json", "-p", fmt.Sprintf(serve, false))
	require.NoError(t, r.planner.Start())
	r.policy(v1alpha1.KindLabelRule, "other", `labels: [{key: works, value: v}]`)
	r.awaitLabel("works", "v", "a")
	r.catchUp()
	r.awaitResource(8, "a")

	r.patch(`{"status":{"capacity":{"example.com/infiniband":"0"}}}`, "a")
	r.Kubectl("patch", "crd", "devicepools.nodemuster.io", "--type=json", "-p", fmt.Sprintf(serve, true))
	r.awaitResource(8, "a")
}

func TestAPoolsAnnotationCanBeReshaped(t *testing.T) {
	r := newRig(t)
	r.create(corev1.Node{}, "a")
	r.examples("pool-reshaped")
	nic := func(address string, primary bool, addresses ...string) *pb.Device {
		interfaces := []*pb.Interface{{Name: "eth", Mac: "02:00:00:00:00:01", Addresses: addresses}}
		return &pb.Device{PciAddress: address, Kind: &pb.Device_Nic{Nic: &pb.Nic{Primary: primary, Interfaces: interfaces}}}
	}
	require.NoError(t, r.probes.Set("a", &pb.Inventory{Complete: true, Devices: []*pb.Device{
		nic("0000:00:05.0", true, "192.0.2.1/24"), nic("0000:00:06.0", false, "2001:db8::1/64", "192.0.2.130/25"), nic("0000:00:07.0", false),
	}}))
	r.await("the annotation", func(node *corev1.Node) bool {
		return node.Annotations["example.com/storage-nics"] ==
			`[{"mac_address":"02:00:00:00:00:01","primary_ip":"192.0.2.130","subnet_cidr_block":"192.0.2.128/25"}]`
	}, "a")

	history, taken := r.history(), &pb.Device{PciAddress: "0000:00:06.0", Driver: "vfio-pci", Kind: &pb.Device_Nic{Nic: &pb.Nic{}}}
	require.NoError(t, r.probes.Set("a", &pb.Inventory{Complete: true, Devices: []*pb.Device{taken, nic("0000:00:07.0", false, "192.0.2.7/25")}}))
	r.await("the entry that the NIC had before the client took it", func(node *corev1.Node) bool {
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
		"set at least one label":            manifest(v1alpha1.KindLabelRule, "r", `when: "true"`),
		"exactly one of value and":          manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k}]`),
		"a label's value is at most":        manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k, value: "a b"}]`),
		"Duplicate value":                   manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k, value: a}, {key: k, value: b}]`),
		"nodemuster's own":                  manifest(v1alpha1.KindLabelRule, "r", `annotations: [{key: nodemuster.io/record, value: v}]`),
		"operator must be":                  manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k, value: v}], nodeSelector: {matchExpressions: [{key: k, operator: Is}]}`),
		"may not be more than 4096":         manifest(v1alpha1.KindLabelRule, "r", `labels: [{key: k, value: v}], when: `+strings.Repeat("x", 4097)),
		"must be an extended resource":      manifest(v1alpha1.KindDevicePool, "r", `select: "true", resourceName: cpu`),
		"set resourceName, annotation":      manifest(v1alpha1.KindDevicePool, "r", `select: "true"`),
		"spec.count: Invalid value: 0":      manifest(v1alpha1.KindDevicePool, "r", `select: "true", annotation: a, count: 0`),
		"nothing to check":                  manifest(v1alpha1.KindReadinessRule, "r", taint),
		`spec.taint.key: Invalid value`:     manifest(v1alpha1.KindReadinessRule, "r", check+`taint: {key: "a b", effect: NoSchedule}`),
		"a percentage from 0% to 100%":      manifest(v1alpha1.KindReadinessRule, "r", check+taint+`, maxUnavailable: 101%`),
		"must be a number of nodes":         manifest(v1alpha1.KindReadinessRule, "r", check+taint+`, maxUnavailable: -1`),
		"a duration such as 30s":            manifest(v1alpha1.KindReadinessRule, "r", check+taint+`, failAfter: 1d`),
		"spec.enforcementMode: Unsupported": manifest(v1alpha1.KindReadinessRule, "r", check+taint+`, enforcementMode: once`),
	} {
		assert.ErrorContains(t, shared.Apply(t.Context(), text), want)
	}
}
