package network

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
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
	var each []*rig
	specs := map[*rig]string{}
	for _, network := range stored {
		r := newRig(t)
		each, specs[r] = append(each, r), network.spec
	}
	each[0].storeUnderOldCRD(specs)

	for i, r := range each {
		r.await(r.name, ready)
		assert.Equal(t, `{"cniVersion":"1.0.0","name":"`+r.name+`","type":`+stored[i].config, config(r.attachment(r.name)))

		r.network(r.name, stored[i].spec, "capabilities: {ips: true}")
		r.await(r.name, ready)
		assert.Contains(t, config(r.attachment(r.name)), `"ips":true`)

		r.network(r.name, sriov)
		require.Error(t, r.tryNetwork(r.name, r.name, stored[i].spec), "once it is corrected, the combination cannot come back")
	}
}

func TestAStoredNetworkWithARefusedCombinationCanBeEditedInPlaceAndDeleted(t *testing.T) {
	r := newRig(t)
	const spec = "ovs: {bridge: br0, vlan: 7, trunk: [{minID: 0, maxID: 8}]}"
	r.storeUnderOldCRD(map[*rig]string{r: spec})
	r.patch(networks, r.name, "spec: {ovs: {mtu: 9000, trunk: [{minID: 0, maxID: 8}, {id: 9}]}}")
	r.await(r.name, ready)
	assert.Contains(t, config(r.attachment(r.name)), `"mtu":9000`)

	// Removing a finalizer is an update, so it is validated too.
	r.Kubectl("delete", "devicenetwork", r.name, "--namespace="+r.name, "--cascade=orphan", "--wait=false")
	r.patch(networks, r.name, "metadata: {finalizers: null}")
	assert.Empty(t, r.Kubectl("get", "devicenetwork", r.name, "--namespace="+r.name, "--ignore-not-found"))
}

// storeUnderOldCRD saves each rig's network under the CRD of release 0.2.0, and then upgrades the CRD.
func (r *rig) storeUnderOldCRD(specs map[*rig]string) {
	r.t.Helper()
	r.withPlannerDown(func() {
		r.InstallCRDs("testdata/devicenetworks-0.2.0.yaml")
		for each, spec := range specs {
			clustertest.Eventually(r.t, func(t *assert.CollectT) { assert.NoError(t, each.tryNetwork(each.name, each.name, spec)) })
		}
		r.InstallCRDs(networkCRD)
		// The API server starts to use a changed schema a moment after it has stored it.
		clustertest.Eventually(r.t, func(t *assert.CollectT) {
			assert.ErrorContains(t, r.tryNetwork(r.name, "new", "ovs: {bridge: br0, vlan: 1, trunk: [{id: 2}]}", metav1.DryRunAll), "set vlan or trunk")
		})
	})
}
