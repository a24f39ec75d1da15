package chart

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	rbacv1 "k8s.io/api/rbac/v1"
)

const (
	onOpenShift = "--api-versions=security.openshift.io/v1"
	probeSCC    = "SecurityContextConstraints/nodemuster-probe"
)

// constraints has the fields of a SecurityContextConstraints that differ between our pods.
type constraints struct {
	AllowPrivilegedContainer, AllowPrivilegeEscalation bool
	AllowedCapabilities, RequiredDropCapabilities      []string
	RunAsUser, SELinuxContext                          strategy
}

type strategy struct{ Type string }

func TestOpenShiftIsDetected(t *testing.T) {
	assert.NotContains(t, render(t, "{}"), probeSCC)
	assert.NotContains(t, render(t, "openshift: false", onOpenShift), probeSCC)

	objects := render(t, "{}", onOpenShift)
	assert.Contains(t, objects, probeSCC)
	assert.Contains(t, objects["ClusterRole/nodemuster-probe"].Rules, rbacv1.PolicyRule{
		APIGroups: []string{"security.openshift.io"}, Resources: []string{"securitycontextconstraints"},
		ResourceNames: []string{"nodemuster-probe"}, Verbs: []string{"use"},
	})
	for _, component := range components {
		pod := objects.pod(component)
		assert.Nil(t, pod.SecurityContext.RunAsUser, "restricted-v2 refuses a user id that it did not choose")
		assert.Nil(t, pod.Containers[0].SecurityContext.RunAsUser, component)
	}
}

func TestConstraintsAllowOnlyWhatTheirPodAsksFor(t *testing.T) {
	anything, none, all := strategy{"RunAsAny"}, []string{}, []string{"ALL"}
	objects := render(t, "provisioner: {enabled: true}", onOpenShift)
	assert.Equal(t, constraints{
		AllowedCapabilities: none, RequiredDropCapabilities: all, RunAsUser: strategy{"MustRunAsNonRoot"}, SELinuxContext: strategy{"MustRunAs"},
	}, decode[constraints](t, objects, probeSCC))
	assert.Equal(t, constraints{
		AllowedCapabilities: []string{"NET_ADMIN"}, RequiredDropCapabilities: all, RunAsUser: anything, SELinuxContext: anything,
	}, decode[constraints](t, objects, "SecurityContextConstraints/nodemuster-provisioner"))
	assert.Equal(t, constraints{
		AllowPrivilegedContainer: true, AllowPrivilegeEscalation: true,
		AllowedCapabilities: none, RequiredDropCapabilities: none, RunAsUser: anything, SELinuxContext: anything,
	}, decode[constraints](t, render(t, "probe: {kernelLog: true}", onOpenShift), probeSCC))
}

func TestConstraintsHaveTheFieldsThatTheirCRDRequires(t *testing.T) {
	fields := decode[map[string]json.RawMessage](t, render(t, "probe: {kernelLog: true}", onOpenShift), probeSCC)
	for _, name := range []string{
		"allowHostDirVolumePlugin", "allowHostIPC", "allowHostNetwork", "allowHostPID", "allowHostPorts", "allowPrivilegedContainer",
		"allowedCapabilities", "defaultAddCapabilities", "priority", "readOnlyRootFilesystem", "requiredDropCapabilities", "volumes",
	} {
		assert.Contains(t, fields, name)
	}
}
