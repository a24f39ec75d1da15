package network

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestMultusIsWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.Kubectl("delete", "--filename="+testenv.MultusCRD)
	f.network(f.name, sriov)
	f.await(f.name, waiting("MultusMissing"))

	f.InstallCRDs(testenv.MultusCRD)
	f.await(f.name, ready)
	assert.NotNil(t, f.attachment(f.name))
}

func TestANewNetworkTakesOneCreateAndOneStatus(t *testing.T) {
	f := newFixture(t)
	var network *v1alpha1.DeviceNetwork
	attachments, statuses := f.writesDuring(func() {
		f.network(f.name, `resourceName: example.com/vfs, sriov: {vlan: 100, logFile: 'a "b" c'}, ipam: {type: static, note: "it's {{.}}"}, metaPlugins: [{type: tuning, mtu: 9000}]`)
		network = f.await(f.name, ready)
	})
	assert.Equal(t, []int{1, 1}, []int{attachments, statuses})

	attachment := f.attachment(f.name)
	assert.JSONEq(t, `{"cniVersion": "1.0.0", "name": "`+f.name+`", "plugins": [
		{"type": "sriov", "vlan": 100, "vlanQoS": 0, "logFile": "a \"b\" c", "ipam": {"type": "static", "note": "it's {{.}}"}},
		{"type": "tuning", "mtu": 9000}]}`, config(attachment))
	assert.Equal(t, "example.com/vfs", attachment.GetAnnotations()[ownership.ResourceNameAnnotation])
	assert.Equal(t, []metav1.OwnerReference{{
		APIVersion: "nodemuster.io/v1alpha1", Kind: "DeviceNetwork", Name: f.name, UID: network.UID, Controller: new(true),
	}}, attachment.GetOwnerReferences())
	assert.Empty(t, network.Finalizers)
	f.AwaitEvents(f.name, f.name, "Normal Ready")
}

func TestTheExamplesBecomeReady(t *testing.T) {
	f := newFixture(t)
	files, err := filepath.Glob(testenv.Example("network-*"))
	require.NoError(t, err)
	require.Len(t, files, 4)
	for _, file := range files {
		f.Kubectl("apply", "--namespace="+f.name, "--filename="+file)
	}
	f.Kubectl("wait", "--namespace="+f.name, "--for=condition=Ready", "devicenetworks", "--all")
	assert.Regexp(t, `storage +example.com/vfs +`+f.name+`/storage +True +Ready`, f.Kubectl("get", "devicenetworks", "--namespace="+f.name))
}

func TestAnAttachmentIsRepaired(t *testing.T) {
	f := newFixture(t)
	f.network(install, sriov, "networkNamespace: "+f.name)
	f.await(install, ready)
	good := kube.AttachmentToProto(f.attachment(f.name))
	awaitRepair := func() {
		testenv.Eventually(f.t, func(t *assert.CollectT) {
			attachment := f.attachment(f.name)
			require.NotNil(t, attachment)
			assert.True(t, ownership.SameAttachment(good, kube.AttachmentToProto(attachment)))
		})
	}

	attachments, statuses := f.writesDuring(func() {
		f.Resource(kube.Attachments, f.name).Patch(f.name, `metadata: {labels: {a: b}, annotations: {c: d}}`)
	})
	assert.Equal(t, []int{1, 0}, []int{attachments, statuses}, "only the test's own patch")

	f.Resource(kube.Attachments, f.name).Patch(f.name, `{spec: {config: "{}"}, metadata: {annotations: {k8s.v1.cni.cncf.io/resourceName: null, nodemuster.io/network: null}}}`)
	awaitRepair()
	assert.Equal(t, "b", f.attachment(f.name).GetLabels()["a"])
	assert.Equal(t, "d", f.attachment(f.name).GetAnnotations()["c"])

	f.Resource(kube.Attachments, f.name).Delete(f.name)
	awaitRepair()
	f.AwaitEvents(install, f.name, "Normal Ready")
}

func TestAnEditCanDropTheResourceName(t *testing.T) {
	f := newFixture(t)
	f.network(f.name, sriov)
	f.await(f.name, ready)
	f.network(f.name, "hostDevice: {device: eth1}")
	f.await(f.name, ready)
	assert.Contains(t, config(f.attachment(f.name)), `"device":"eth1"`)
	assert.NotContains(t, f.attachment(f.name).GetAnnotations(), ownership.ResourceNameAnnotation)
}

func TestAnOVSVLANOfZeroIsNotTheSameAsNone(t *testing.T) {
	f := newFixture(t)
	f.network(f.name, "ovs: {bridge: br0, vlan: 0}")
	f.await(f.name, ready)
	assert.Contains(t, config(f.attachment(f.name)), `"vlan":0`)
	f.network(f.name, "ovs: {bridge: br0}")
	f.await(f.name, ready)
	assert.NotContains(t, config(f.attachment(f.name)), "vlan")
}

func TestAMoveWaitsForItsNamespace(t *testing.T) {
	f := newFixture(t)
	f.network(install, sriov, "networkNamespace: "+f.name)
	f.await(install, ready)

	later := f.name + "-later"
	f.network(install, sriov, "networkNamespace: "+later)
	assert.Contains(t, message(f.await(install, waiting("NamespaceMissing"))), f.name+"/"+f.name+" stays meanwhile")
	assert.NotNil(t, f.attachment(f.name))

	f.CreateNamespace(later)
	assert.Equal(t, later+"/"+f.name, f.await(install, ready).Status.Attachment)
	assert.Empty(t, f.attachment(later).GetOwnerReferences())
	f.awaitNoAttachment(f.name)
	f.AwaitEvents(install, f.name, "Normal Ready", "Warning NamespaceMissing", "Normal Ready")
}

func TestOnlyTheInstallMayNameANamespace(t *testing.T) {
	f := newFixture(t)
	f.network(f.name, sriov, "networkNamespace: default")
	f.await(f.name, degraded("NotAllowed"))
	assert.Nil(t, f.attachment("default"))
	assert.Nil(t, f.attachment(f.name))
}

func TestDryRunAndBadEditsLeaveTheAttachment(t *testing.T) {
	const dryRun = "Ready=True/DryRun Degraded=False/DryRun"
	f := newFixture(t)
	f.network(f.name, sriov, "dryRun: true")
	preview := f.await(f.name, dryRun)
	assert.Contains(t, message(preview), "would create")
	assert.Nil(t, f.attachment(f.name))

	f.network(f.name, sriov)
	assert.Empty(t, f.await(f.name, ready).Status.RenderedConfig)
	good := f.attachment(f.name)
	assert.Equal(t, preview.Status.RenderedConfig, config(good))

	f.network(f.name, sriov, "ipam: {type: dhcp}, dryRun: true")
	assert.Contains(t, f.await(f.name, dryRun).Status.RenderedConfig, "dhcp")
	f.network(f.name, sriov, "ipam: {subnet: 192.0.2.0/24}")
	assert.Contains(t, message(f.await(f.name, degraded("Invalid"))), "ipam has no type")
	assert.Equal(t, good, f.attachment(f.name))
}

func TestARefusedWriteIsReportedAndRetried(t *testing.T) {
	f := newFixture(t)
	f.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: locked}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [k8s.cni.cncf.io], apiVersions: [v1], operations: [UPDATE, DELETE], resources: ["*"]}]
  validations: [{expression: "object != null && object.spec == oldObject.spec || !('locked' in oldObject.metadata.?labels.orValue({}))", message: it is locked}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: locked}
spec: {policyName: locked, validationActions: [Deny]}`)
	f.network(install, sriov, "networkNamespace: "+f.name)
	f.await(install, ready)
	f.Resource(kube.Attachments, f.name).Patch(f.name, `metadata: {labels: {locked: "true"}}`)
	testenv.Eventually(f.t, func(collect *assert.CollectT) {
		assert.ErrorContains(collect, f.Resource(kube.Attachments, f.name).Client.Delete(t.Context(), f.name, metav1.DeleteOptions{DryRun: []string{"All"}}), "it is locked")
	})

	f.network(install, sriov, "ipam: {type: dhcp}, networkNamespace: "+f.name)
	assert.Contains(t, message(f.await(install, degraded("WriteFailed"))), "it is locked")
	f.network(install, sriov)
	f.await(install, "Ready=True/Ready Degraded=True/WriteFailed")

	f.Resource(kube.Attachments, f.name).Patch(f.name, `metadata: {labels: null}`)
	f.await(install, ready)
	assert.Nil(t, f.attachment(f.name))
}

func TestTheSchemaRefuses(t *testing.T) {
	f := newFixture(t)
	for spec, want := range map[string]string{
		"":                                              "set exactly one of sriov, infiniband, ovs and hostDevice",
		"sriov: {}, ovs: {}":                            "set exactly one of",
		"sriov: {vlan: 4095}":                           "spec.sriov.vlan in body should be less than or equal to 4094",
		"sriov: {vlan: -1}":                             "spec.sriov.vlan in body should be greater than or equal to 0",
		"sriov: {vlan: 1, vlanQoS: 8}":                  "spec.sriov.vlanQoS in body should be less than or equal to 7",
		"sriov: {vlanQoS: 1}":                           "vlanQoS and 802.1ad need a vlan",
		"sriov: {vlanProto: 802.1ad}":                   "vlanQoS and 802.1ad need a vlan",
		"sriov: {minTxRate: 2, maxTxRate: 1}":           "minTxRate must not be above maxTxRate",
		"sriov: {trust: always}":                        `supported values: "on", "off"`,
		"infiniband: {linkState: up}":                   `supported values: "auto", "enable", "disable"`,
		"ovs: {vlan: 4096}":                             "spec.ovs.vlan in body should be less than or equal to 4095",
		"ovs: {trunk: [{id: 4096}]}":                    "less than or equal to 4095",
		"ovs: {trunk: [{minID: 1}]}":                    "set id, or minID and maxID",
		"ovs: {trunk: [{minID: 2, maxID: 1}]}":          "minID must not be above maxID",
		"ovs: {vlan: 1, trunk: [{id: 2}]}":              "set vlan or trunk, not both",
		"ovs: {vlan: 0, trunk: [{id: 2}]}":              "set vlan or trunk, not both",
		"ovs: {trunk: [{id: 9}, {minID: 0, maxID: 2}]}": "ignores a trunk range that starts at 0",
		"infiniband: {}, ipam: {type: dhcp}":            "the ib-sriov plugin refuses dhcp",
		"infiniband: {pkey: '18'}":                      "spec.infiniband.pkey in body should match",
		"infiniband: {rdmaIsolation: true}, metaPlugins: [{type: rdma}]": "or chain the rdma plugin, not both",
		"hostDevice: {device: eth1}":                                     "set resourceName or name a device",
		"hostDevice: {pciAddress: '0000:1a:00.0'}":                       "set resourceName or name a device",
		"sriov: {}, metaPlugins: [{mtu: 9000}]":                          "spec.metaPlugins[0].type: Required value",
		"sriov: {}, networkNamespace: Team_A":                            "spec.networkNamespace in body should match",
		"hostDevice: {device: eth1, pciAddress: '0000:1a:00.0'}":         "not both",
	} {
		assert.ErrorContains(t, f.tryNetwork(f.name, "bad", "resourceName: example.com/vfs, "+spec), want, spec) //nolint:testifylint // Each case stands alone.
	}
	require.ErrorContains(t, f.tryNetwork(f.name, "bad", "sriov: {}"), "set resourceName")
	require.ErrorContains(t, f.tryNetwork(f.name, "bad", "sriov: {}, resourceName: vfs"), "must have its prefix")
	require.NoError(t, f.tryNetwork(f.name, "unlimited", "resourceName: example.com/vfs, sriov: {minTxRate: 2, maxTxRate: 0}"))
}
