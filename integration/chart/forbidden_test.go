package chart

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// onePolicyOfEachKind takes a number that changes every spec, and nothing that the policies write.
const onePolicyOfEachKind = `
{apiVersion: nodemuster.io/v1alpha1, kind: LabelRule, metadata: {name: p}, spec: {when: "%[1]d >= 0", labels: [{key: example.com/label, value: v}]}}
---
{apiVersion: nodemuster.io/v1alpha1, kind: DevicePool, metadata: {name: p}, spec: {select: "%[1]d >= 0 && has(device.nic)", resourceName: example.com/nics}}
---
{apiVersion: nodemuster.io/v1alpha1, kind: ReadinessRule, metadata: {name: p},
  spec: {checks: [{name: fails, expression: "%[1]d < 0"}], taint: {key: readiness.k8s.io/network, effect: NoSchedule}}}
---
{apiVersion: nodemuster.io/v1alpha1, kind: CleanupPolicy, metadata: {name: p},
  spec: {target: {apiVersion: v1, kind: PersistentVolume}, nodeName: "'node-%[1]d'"}}
---
{apiVersion: nodemuster.io/v1alpha1, kind: DeviceNetwork, metadata: {name: p, namespace: default}, spec: {resourceName: example.com/nics, sriov: {vlan: %[1]d}}}
`

func TestAKindThatMayNotBeListedBlocksOnlyItself(t *testing.T) {
	kinds := []v1alpha1.Kind{v1alpha1.KindLabelRule, v1alpha1.KindDevicePool, v1alpha1.KindReadinessRule, v1alpha1.KindCleanupPolicy, v1alpha1.KindDeviceNetwork}
	c := testenv.Start(t)
	c.InstallCRDs(testenv.MultusCRD)
	c.Install("--set-json", `cleanupKinds=[{"apiGroup": "", "resource": "persistentvolumes"}]`)
	c.CreateNodes(corev1.Node{}, "a")
	machine := testenv.WriteMachine(t, sysfstest.GPUServer())
	planner, _ := c.StartServices("--warm-up=1m")
	c.StartProbe("a", "--planner="+planner.Address, "--sysroot="+machine.Root)

	edits := 0
	editAll := func() {
		edits++
		c.Apply(fmt.Sprintf(onePolicyOfEachKind, edits))
	}
	awaitStatuses := func(t *testing.T, except v1alpha1.Kind) {
		t.Helper()
		for _, kind := range kinds {
			if namespace := map[v1alpha1.Kind]string{v1alpha1.KindDeviceNetwork: "default"}[kind]; kind != except {
				testenv.AwaitPolicy(c.For(t).Resource(kind.Resource(), namespace), "p", func(*assert.CollectT, *metav1.PartialObjectMetadata) {})
			}
		}
	}
	// A version that stays the same shows that nothing was stripped, even for a moment.
	nodeVersion := func() string { return c.Node("a").ResourceVersion }
	attachmentUID := func() string {
		return c.Kubectl("get", "network-attachment-definitions/p", "--output=jsonpath={.metadata.uid}")
	}
	editAll()
	awaitStatuses(t, "")
	c.Kubectl("wait", "labelrule/p", "devicepool/p", "readinessrule/p", "--for=jsonpath={.status.nodes.converged}=1", "--timeout=1m")
	c.Kubectl("wait", "devicenetwork/p", "--for=condition=Ready", "--timeout=1m")
	node, attachment := nodeVersion(), attachmentUID()

	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			c := c.For(t)
			planner.Kill()
			allow := c.ForbidPlanner(kind.Resource().GroupResource().String())
			logged := len(planner.Log())
			editAll()
			require.NoError(t, planner.Start())
			require.NoError(t, planner.WaitReady(t.Context()))
			awaitStatuses(t, kind)
			c.AwaitMetric(planner, "nodemuster_queued_actions 0")
			assert.Contains(t, planner.Log()[logged:], kind.Resource().GroupResource().String()+" is forbidden")
			assert.Equal(t, node, nodeVersion())
			assert.Equal(t, attachment, attachmentUID())

			allow()
			awaitStatuses(t, "")
		})
	}
}
