package aws

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func (f *fixture) awaitExplained(name, text string) {
	f.t.Helper()
	testenv.Eventually(f.t, func(t *assert.CollectT) {
		output, err := f.Exec(f.t.Context(), "", testenv.Binary("muster"), "explain", name, "--insecure", "--planner="+f.planner.Address)
		require.NoError(t, err)
		require.Contains(t, output, text)
	})
}

func previews(f *fixture) {
	t, instance, writes := f.t, f.launch("preview", "preview"), f.ec2Writes()
	version := f.Node("preview").ResourceVersion
	f.ApplyPolicy(nicPolicy, "preview", spec("preview", "count: 40")+", dryRun: true")
	f.awaitDegraded("preview", "True InstanceLimit", "room for 7 of the 40")
	f.ApplyPolicy(nicPolicy, "preview", spec("preview", "count: 3")+", dryRun: true")
	f.awaitCounts("preview", v1alpha1.NodeCounts{Selected: 1, Pending: 1})

	file := f.WriteFile("policy-*.yaml", testenv.Manifest(nicPolicy, "preview", spec("preview", "count: 3")))
	snapshot := f.WriteFile("fleet-*.json", f.muster("nodes", "-o", "json"))
	for _, source := range [][]string{{"--insecure", "--planner=" + f.planner.Address}, {"--snapshot", snapshot}} {
		plan := append([]string{"plan", "-f", file}, source...)
		require.Contains(t, f.Muster(append(plan, "--fail-on", "disruption")...), "1 node: ~ ENIs: 3 (was 0)")
		_, err := f.Exec(t.Context(), "", testenv.Binary("muster"), append(plan, "--fail-on", "changes")...)
		require.ErrorContains(t, err, "exit status 2")
	}
	require.Equal(t, writes, f.ec2Writes())
	require.Equal(t, version, f.Node("preview").ResourceVersion)

	f.Kubectl("apply", "--filename="+file)
	f.awaitENIs(instance, 3)
	f.ApplyPolicy(nicPolicy, "preview", spec("preview", "count: 1"))
	f.Policies(nicPolicy).AwaitCondition("preview", v1alpha1.ConditionReady, "1 node(s) have a surplus")
	f.awaitExplained("preview", "2 more than count")
	f.awaitENIs(f.launch("preview-later", "preview"), 1)
	f.awaitENIs(instance, 3)
}

func failuresAreNamed(f *fixture) {
	instance := f.launch("typo", "typo")
	apply := func(aws string) { f.ApplyPolicy(nicPolicy, "typo", spec("typo", aws)) }

	apply("count: 40")
	f.awaitDegraded("typo", "True InstanceLimit", "room for 7 of the 40 ENIs wanted, so none is added")
	apply("count: 4, subnetID: subnet-0bad")
	f.awaitDegraded("typo", "True Refused", "subnet-0bad")
	apply("count: 4, subnetID: " + f.ec2.AddSubnet("us-east-1b", "10.1.0.0/24"))
	f.awaitDegraded("typo", "True WrongZone", "us-east-1b")
	require.Empty(f.t, f.ours(instance))

	// A /29 has three addresses to give.
	small := f.ec2.AddSubnet(zone, "10.2.0.0/29")
	apply("count: 4, subnetID: " + small)
	f.awaitDegraded("typo", "True SubnetFull", "3 of 4 ENIs are attached", small+" has no free address")

	f.ec2.Deny("ec2:AttachNetworkInterface")
	apply("count: 4")
	f.awaitDegraded("typo", "True MissingRight", "ec2:AttachNetworkInterface")
	f.ec2.Deny()
	f.awaitCounts("typo", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	f.awaitENIs(instance, 4)
}
