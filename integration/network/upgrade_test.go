package network

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestAStoredNetworkMayKeepACombinationThatIsNowRefused(t *testing.T) {
	const vfs = "resourceName: example.com/vfs, "
	// Each configuration is what release 0.2.0 wrote, from the plugin's type on.
	stored := []struct{ spec, config string }{
		{vfs + "ovs: {vlan: 7, trunk: [{id: 8}]}", `"ovs","ipam":{},"vlan":7,"trunk":[{"id":8}]}`},
		{vfs + "ovs: {vlan: 0, trunk: [{id: 8}]}", `"ovs","ipam":{},"trunk":[{"id":8}]}`},
		{vfs + "ovs: {trunk: [{minID: 0, maxID: 8}]}", `"ovs","ipam":{},"trunk":[{"minID":0,"maxID":8}]}`},
		{vfs + "infiniband: {}, ipam: {type: dhcp, daemonSocketPath: /a}", `"ib-sriov","ipam":{"daemonSocketPath":"/a","type":"dhcp"}}`},
		{vfs + "hostDevice: {device: eth1}", `"host-device","ipam":{},"device":"eth1"}`},
		{vfs + "hostDevice: {pciAddress: '0000:1a:00.0'}", `"host-device","ipam":{},"pciBusID":"0000:1a:00.0"}`},
	}
	var each []*fixture
	specs := map[*fixture]string{}
	for _, network := range stored {
		f := newFixture(t)
		each, specs[f] = append(each, f), network.spec
	}
	each[0].storeUnderOldCRD(specs)

	for i, f := range each {
		f.await(f.name, ready)
		assert.Equal(t, `{"cniVersion":"1.0.0","name":"`+f.name+`","type":`+stored[i].config, config(f.attachment(f.name)))

		f.network(f.name, stored[i].spec, "capabilities: {ips: true}")
		f.await(f.name, ready)
		assert.Contains(t, config(f.attachment(f.name)), `"ips":true`)

		f.network(f.name, sriov)
		require.Error(t, f.tryNetwork(f.name, f.name, stored[i].spec), "once it is corrected, the combination cannot come back")
	}
}

func TestAStoredNetworkWithARefusedCombinationCanBeEditedInPlaceAndDeleted(t *testing.T) {
	f := newFixture(t)
	const spec = "ovs: {bridge: br0, vlan: 7, trunk: [{minID: 0, maxID: 8}]}"
	f.storeUnderOldCRD(map[*fixture]string{f: spec})
	f.Resource(networks, f.name).Patch(f.name, "spec: {ovs: {mtu: 9000, trunk: [{minID: 0, maxID: 8}, {id: 9}]}}")
	f.await(f.name, ready)
	assert.Contains(t, config(f.attachment(f.name)), `"mtu":9000`)

	// Removing a finalizer is an update, so it is validated too.
	f.Kubectl("delete", "devicenetwork", f.name, "--namespace="+f.name, "--cascade=orphan", "--wait=false")
	f.Resource(networks, f.name).Patch(f.name, "metadata: {finalizers: null}")
	assert.Empty(t, f.Kubectl("get", "devicenetwork", f.name, "--namespace="+f.name, "--ignore-not-found"))
}

// storeUnderOldCRD saves each fixture's network under the CRD of release 0.2.0, and then upgrades the CRD.
func (f *fixture) storeUnderOldCRD(specs map[*fixture]string) {
	f.t.Helper()
	f.withPlannerDown(func() {
		f.InstallCRDs("testdata/devicenetworks-0.2.0.yaml")
		for each, spec := range specs {
			testenv.Eventually(f.t, func(t *assert.CollectT) { assert.NoError(t, each.tryNetwork(each.name, each.name, spec)) })
		}
		f.InstallCRDs(networkCRD)
		// The API server starts to use a changed schema a moment after it has stored it.
		testenv.Eventually(f.t, func(t *assert.CollectT) {
			assert.ErrorContains(t, f.tryNetwork(f.name, "new", "ovs: {bridge: br0, vlan: 1, trunk: [{id: 2}]}", metav1.DryRunAll), "set vlan or trunk")
		})
	})
}
