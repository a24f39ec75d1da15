package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/cluster"
	"github.com/nodemuster/nodemuster/integration/cluster/clustertest"
	"github.com/nodemuster/nodemuster/services/rpc"
)

func testOnlyAnAuditorReadsObjectsThroughAPlan(t *testing.T, c *clustertest.Cluster) {
	planner := c.StartPlanner("--warm-up=0")
	require.NoError(t, planner.WaitReady(t.Context()))
	must := func(path string, err error) string {
		require.NoError(t, err)
		return path
	}
	viewer, auditor := "--kubeconfig="+must(c.Impersonate("viewer")), "--kubeconfig="+must(c.Impersonate("auditor"))
	viewersToken := "--token-file=" + must(c.WriteFile("token-*", tokenOf(t, c, "viewer", rpc.Planner.Name, "")))
	ca := c.Kubectl("get", "--namespace="+cluster.Namespace, "configmap/nodemuster-planner-ca", `--output=jsonpath={.data.ca\.crt}`)
	trusting := "--ca-file=" + must(c.WriteFile("ca-*.crt", ca))
	plan := func(policy string, flags ...string) (string, error) {
		file := must(c.WriteFile("policy-*.yaml", "{apiVersion: nodemuster.io/v1alpha1, metadata: {name: p}, "+policy+"}"))
		return c.Cluster.Muster(t.Context(), append([]string{"plan", "--planner=" + planner.Address, "-f", file}, flags...)...)
	}

	for _, who := range []string{viewer, auditor} {
		_, err := plan(`kind: LabelRule, spec: {labels: [{key: k, value: v}]}`, who)
		require.NoError(t, err, who)
	}
	for policy, shown := range map[string]string{
		`kind: CleanupPolicy, spec: {target: {apiVersion: nodemuster.io/v1alpha1, kind: LabelRule}, nodeName: object.metadata.name}`: "No changes",
		`kind: DeviceNetwork, spec: {resourceName: example.com/vfs, sriov: {}}`:                                                      "Multus",
	} {
		_, err := plan(policy, viewer)
		require.ErrorContains(t, err, "the chart's auditors may have")
		_, err = plan(policy, viewersToken, trusting)
		require.ErrorContains(t, err, "may not get objects.rpc.nodemuster.io")
		assert.Contains(t, must(plan(policy, auditor)), shown)
	}
}
