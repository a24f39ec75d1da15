package network

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestMultusIsWaitedFor(t *testing.T) {
	r := newRig(t)
	r.Kubectl("delete", "--filename="+multusCRD)
	r.network(r.name, sriov)
	r.await(r.name, waiting("MultusMissing"))

	r.InstallCRDs(multusCRD)
	r.await(r.name, ready)
	assert.NotNil(t, r.attachment(r.name))
}

func TestANewNetworkTakesOneCreateAndOneStatus(t *testing.T) {
	r := newRig(t)
	var network *v1alpha1.DeviceNetwork
	attachments, statuses := r.writesDuring(func() {
		r.network(r.name, `resourceName: example.com/vfs, sriov: {vlan: 100, logFile: 'a "b" c'}, ipam: {type: static, note: "it's {{.}}"}, metaPlugins: [{type: tuning, mtu: 9000}]`)
		network = r.await(r.name, ready)
	})
	assert.Equal(t, []int{1, 1}, []int{attachments, statuses})

	attachment := r.attachment(r.name)
	assert.JSONEq(t, `{"cniVersion": "1.0.0", "name": "`+r.name+`", "plugins": [
		{"type": "sriov", "vlan": 100, "vlanQoS": 0, "logFile": "a \"b\" c", "ipam": {"type": "static", "note": "it's {{.}}"}},
		{"type": "tuning", "mtu": 9000}]}`, config(attachment))
	assert.Equal(t, "example.com/vfs", attachment.GetAnnotations()[ownership.ResourceNameAnnotation])
	assert.Equal(t, []metav1.OwnerReference{{
		APIVersion: "nodemuster.io/v1alpha1", Kind: "DeviceNetwork", Name: r.name, UID: network.UID, Controller: new(true),
	}}, attachment.GetOwnerReferences())
	assert.Empty(t, network.Finalizers)
	r.AwaitEvents(t, r.name, r.name, "Normal Ready")
}

func TestTheExamplesBecomeReady(t *testing.T) {
	r := newRig(t)
	files, err := filepath.Glob(filepath.Join(testenv.Root(), "deploy", "examples", "network-*.yaml"))
	require.NoError(t, err)
	require.Len(t, files, 4)
	for _, file := range files {
		r.Kubectl("apply", "--namespace="+r.name, "--filename="+file)
	}
	r.Kubectl("wait", "--namespace="+r.name, "--for=condition=Ready", "devicenetworks", "--all")
	assert.Regexp(t, `storage +example.com/vfs +`+r.name+`/storage +True +Ready`, r.Kubectl("get", "devicenetworks", "--namespace="+r.name))
}

func TestAnAttachmentIsRepaired(t *testing.T) {
	r := newRig(t)
	r.network(install, sriov, "networkNamespace: "+r.name)
	r.await(install, ready)
	good := kube.AttachmentToProto(r.attachment(r.name))
	awaitRepair := func() {
		clustertest.Eventually(r.t, func(t *assert.CollectT) {
			attachment := r.attachment(r.name)
			require.NotNil(t, attachment)
			assert.True(t, ownership.SameAttachment(good, kube.AttachmentToProto(attachment)))
		})
	}

	attachments, statuses := r.writesDuring(func() { r.patch(kube.Attachments, r.name, `metadata: {labels: {a: b}, annotations: {c: d}}`) })
	assert.Equal(t, []int{1, 0}, []int{attachments, statuses}, "only the test's own patch")

	r.patch(kube.Attachments, r.name, `{spec: {config: "{}"}, metadata: {annotations: {k8s.v1.cni.cncf.io/resourceName: null, nodemuster.io/network: null}}}`)
	awaitRepair()
	assert.Equal(t, "b", r.attachment(r.name).GetLabels()["a"])
	assert.Equal(t, "d", r.attachment(r.name).GetAnnotations()["c"])

	r.delete(kube.Attachments, r.name)
	awaitRepair()
	r.AwaitEvents(t, install, r.name, "Normal Ready")
}

func TestAnEditCanDropTheResourceName(t *testing.T) {
	r := newRig(t)
	r.network(r.name, sriov)
	r.await(r.name, ready)
	r.network(r.name, "hostDevice: {device: eth1}")
	r.await(r.name, ready)
	assert.Contains(t, config(r.attachment(r.name)), `"device":"eth1"`)
	assert.NotContains(t, r.attachment(r.name).GetAnnotations(), ownership.ResourceNameAnnotation)
}

func TestAnOVSVLANOfZeroIsNotTheSameAsNone(t *testing.T) {
	r := newRig(t)
	r.network(r.name, "ovs: {bridge: br0, vlan: 0}")
	r.await(r.name, ready)
	assert.Contains(t, config(r.attachment(r.name)), `"vlan":0`)
	r.network(r.name, "ovs: {bridge: br0}")
	r.await(r.name, ready)
	assert.NotContains(t, config(r.attachment(r.name)), "vlan")
}

func TestAMoveWaitsForItsNamespace(t *testing.T) {
	r := newRig(t)
	r.network(install, sriov, "networkNamespace: "+r.name)
	r.await(install, ready)

	later := r.name + "-later"
	r.network(install, sriov, "networkNamespace: "+later)
	assert.Contains(t, message(r.await(install, waiting("NamespaceMissing"))), r.name+"/"+r.name+" stays meanwhile")
	assert.NotNil(t, r.attachment(r.name))

	r.createNamespace(later)
	assert.Equal(t, later+"/"+r.name, r.await(install, ready).Status.Attachment)
	assert.Empty(t, r.attachment(later).GetOwnerReferences())
	r.awaitNoAttachment(r.name)
	r.AwaitEvents(t, install, r.name, "Normal Ready", "Warning NamespaceMissing", "Normal Ready")
}

func TestOnlyTheInstallMayNameANamespace(t *testing.T) {
	r := newRig(t)
	r.network(r.name, sriov, "networkNamespace: default")
	r.await(r.name, degraded("NotAllowed"))
	assert.Nil(t, r.attachment("default"))
	assert.Nil(t, r.attachment(r.name))
}

func TestDryRunAndBadEditsLeaveTheAttachment(t *testing.T) {
	const dryRun = "Ready=True/DryRun Degraded=False/DryRun"
	r := newRig(t)
	r.network(r.name, sriov, "dryRun: true")
	preview := r.await(r.name, dryRun)
	assert.Contains(t, message(preview), "would create")
	assert.Nil(t, r.attachment(r.name))

	r.network(r.name, sriov)
	assert.Empty(t, r.await(r.name, ready).Status.RenderedConfig)
	good := r.attachment(r.name)
	assert.Equal(t, preview.Status.RenderedConfig, config(good))

	r.network(r.name, sriov, "ipam: {type: dhcp}, dryRun: true")
	assert.Contains(t, r.await(r.name, dryRun).Status.RenderedConfig, "dhcp")
	r.network(r.name, sriov, "ipam: {subnet: 192.0.2.0/24}")
	assert.Contains(t, message(r.await(r.name, degraded("Invalid"))), "ipam has no type")
	assert.Equal(t, good, r.attachment(r.name))
}

func TestARefusedWriteIsReportedAndRetried(t *testing.T) {
	r := newRig(t)
	r.Apply(`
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
	r.network(install, sriov, "networkNamespace: "+r.name)
	r.await(install, ready)
	r.patch(kube.Attachments, r.name, `metadata: {labels: {locked: "true"}}`)
	clustertest.Eventually(r.t, func(collect *assert.CollectT) {
		assert.ErrorContains(collect, r.in(kube.Attachments, r.name).Delete(t.Context(), r.name, metav1.DeleteOptions{DryRun: []string{"All"}}), "it is locked")
	})

	r.network(install, sriov, "ipam: {type: dhcp}, networkNamespace: "+r.name)
	assert.Contains(t, message(r.await(install, degraded("WriteFailed"))), "it is locked")
	r.network(install, sriov)
	r.await(install, "Ready=True/Ready Degraded=True/WriteFailed")

	r.patch(kube.Attachments, r.name, `metadata: {labels: null}`)
	r.await(install, ready)
	assert.Nil(t, r.attachment(r.name))
}

func TestTheSchemaRefuses(t *testing.T) {
	r := newRig(t)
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
		assert.ErrorContains(t, r.tryNetwork(r.name, "bad", "resourceName: example.com/vfs, "+spec), want, spec) //nolint:testifylint // Each case stands alone.
	}
	require.ErrorContains(t, r.tryNetwork(r.name, "bad", "sriov: {}"), "set resourceName")
	require.ErrorContains(t, r.tryNetwork(r.name, "bad", "sriov: {}, resourceName: vfs"), "must have its prefix")
	require.NoError(t, r.tryNetwork(r.name, "unlimited", "resourceName: example.com/vfs, sriov: {minTxRate: 2, maxTxRate: 0}"))
}
