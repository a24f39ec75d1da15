//go:build lab

package lab

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

const sriovRecords = "/" + sriov.RecordFolder

// provisionerPrivileges is root with one capability in the host's network namespace. It has neither /proc nor /dev.
var provisionerPrivileges = guest.Command{Container: true, Capabilities: []uintptr{unix.CAP_NET_ADMIN}}

// hostMounts are the host's folders that a container has under guest.Sysroot, and may write to.
var hostMounts = []string{"/sys", sriovRecords}

// prepareContainer gives containers the agent and the provisioner in a read-only root, and the hostMounts.
func prepareContainer(g *vm.Guest) {
	const root = guest.ContainerRoot
	for _, folder := range hostMounts {
		g.Run("busybox", "mkdir", "-p", folder, root+guest.Sysroot+folder)
	}
	g.Run("busybox", "ln", "/init", "/bin/muster-provisioner", root)
	g.Run("busybox", "mount", "-o", "bind", root, root)
	g.Run("busybox", "mount", "-o", "remount,bind,ro", root, root)
	for _, folder := range hostMounts {
		g.Run("busybox", "mount", "-o", "bind", folder, root+guest.Sysroot+folder)
	}
}

// assertChartPrivileges asserts that the chart gives the provisioner just what the lab's container does.
func assertChartPrivileges(t *testing.T, c *testenv.Cluster) {
	manifests, err := c.Exec(t.Context(), "", "helm", "template", testenv.Chart(), "--set=provisioner.enabled=true", "--show-only=templates/provisioner.yaml")
	require.NoError(t, err)
	pod := daemonSetIn(t, manifests).Spec.Template.Spec
	assert.True(t, pod.HostNetwork)
	assert.False(t, pod.HostPID)
	assert.Equal(t, new(int64(0)), pod.SecurityContext.RunAsUser)
	assert.Equal(t, &corev1.SecurityContext{
		Capabilities:           &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN"}, Drop: []corev1.Capability{"ALL"}},
		ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
	}, pod.Containers[0].SecurityContext)

	var mounted []string
	for _, volume := range pod.Volumes {
		if host := volume.HostPath; host != nil {
			mounted = append(mounted, host.Path)
			assert.Contains(t, pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: guest.Sysroot + host.Path})
		}
	}
	assert.ElementsMatch(t, hostMounts, mounted)
}

func daemonSetIn(t *testing.T, manifests string) (set appsv1.DaemonSet) {
	documents := strings.Split(manifests, "\n---\n")
	i := slices.IndexFunc(documents, func(document string) bool { return strings.Contains(document, "\nkind: DaemonSet\n") })
	require.GreaterOrEqual(t, i, 0, manifests)
	require.NoError(t, yaml.Unmarshal([]byte(documents[i]), &set))
	return set
}
