package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/internal/hardware/feature"
)

func TestTheProbeMountsOnlyWhatItReadsAndWritesNothing(t *testing.T) {
	release := render(t, "{}")
	require.Contains(t, release.args("probe"), "--sysroot=/host")
	pod := release.pod("probe")
	mounts := map[string]corev1.VolumeMount{}
	for _, mount := range pod.Containers[0].VolumeMounts {
		mounts[mount.Name] = mount
	}
	types := map[string]corev1.HostPathType{}
	for _, volume := range pod.Volumes {
		if host := volume.HostPath; host != nil {
			assert.Equal(t, corev1.VolumeMount{Name: volume.Name, MountPath: "/host" + host.Path, ReadOnly: true}, mounts[volume.Name])
			types[host.Path] = ptr.Deref(host.Type, corev1.HostPathUnset)
		}
	}
	// Only /sys has a type that keeps the pod from starting when the path is missing.
	assert.Equal(t, map[string]corev1.HostPathType{
		"/sys":               corev1.HostPathDirectory,
		"/etc/os-release":    corev1.HostPathFileOrCreate,
		"/boot":              corev1.HostPathUnset,
		"/lib/modules":       corev1.HostPathUnset,
		"/" + feature.Folder: corev1.HostPathDirectoryOrCreate,
	}, types)
}
