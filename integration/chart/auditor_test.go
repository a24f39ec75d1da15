package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// previewedAdoption would take over an attachment that a viewer may not read.
const previewedAdoption = `
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata: {name: theirs, namespace: default}
spec: {config: '{"password": "hidden"}'}
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata: {name: theirs, namespace: default}
spec: {dryRun: true, takeOver: true, resourceName: example.com/vfs, sriov: {}}
`

func testOnlyAnAuditorReadsObjectsThroughAPlan(t *testing.T, c *testenv.Cluster) {
	c.InstallCRDs(testenv.MultusCRD)
	c.Apply(previewedAdoption)
	planner := c.StartPlanner("--warm-up=0")
	require.NoError(t, planner.WaitReady(t.Context()))
	must := func(text string, err error) string {
		require.NoError(t, err)
		return text
	}
	plan := func(user, policy string, flags ...string) (string, error) {
		file := c.WriteFile("policy-*.yaml", "{apiVersion: nodemuster.io/v1alpha1, metadata: {name: p}, "+policy+"}")
		return c.Exec(t.Context(), "", testenv.Binary("muster"), append(flags, "plan", "--planner="+planner.Address, "-f", file, "--kubeconfig="+c.Impersonate(user))...)
	}

	const labels = `kind: LabelRule, spec: {labels: [{key: k, value: v}]}`
	assert.Contains(t, must(plan("auditor", labels)), `config.password "hidden"`)
	assert.Contains(t, must(plan("viewer", labels)), "only an auditor is shown its settings")
	assert.NotContains(t, must(plan("viewer", labels, "-o=json")), "hidden")
	for _, policy := range []string{
		`kind: CleanupPolicy, spec: {target: {apiVersion: nodemuster.io/v1alpha1, kind: LabelRule}, nodeName: object.metadata.name}`,
		`kind: DeviceNetwork, spec: {resourceName: example.com/vfs, sriov: {}}`,
	} {
		_, err := plan("viewer", policy)
		require.ErrorContains(t, err, "is for the chart's auditors: ")
		require.ErrorContains(t, err, "may not get objects.rpc.nodemuster.io")
		assert.Contains(t, must(plan("auditor", policy)), `config.password "hidden"`)
	}
}
