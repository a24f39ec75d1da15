package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

func TestTheProvisionerHasOnlyThePrivilegesThatItNeeds(t *testing.T) {
	objects := render(t, "provisioner: {enabled: true}")
	pod := objects.pod("provisioner")
	assert.Equal(t, &corev1.PodSecurityContext{
		RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), RunAsNonRoot: new(false),
		SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"}, SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}, pod.SecurityContext)
	assert.Equal(t, &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_ADMIN"}},
	}, pod.Containers[0].SecurityContext)
	assert.True(t, pod.HostNetwork)
	assert.False(t, pod.HostPID)
	assert.Equal(t, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, pod.Tolerations)

	assert.Contains(t, objects.args("provisioner"), "--sysroot=/host")
	assert.Equal(t, []corev1.VolumeMount{
		{Name: "sys", MountPath: "/host/sys"},
		{Name: "records", MountPath: "/host/run/nodemuster/sriov"},
		{Name: "caller", MountPath: "/run/nodemuster/caller", ReadOnly: true},
	}, pod.Containers[0].VolumeMounts)

	assert.Equal(t, new(false), pod.AutomountServiceAccountToken)
	for _, rule := range objects["ClusterRole/nodemuster-provisioner"].Rules {
		assert.Equal(t, []string{rpc.Group}, rule.APIGroups)
	}
}
