package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestKernelLogChangesOnlyTheProbesPrivilegeAndOneFlag(t *testing.T) {
	plain, reading := render(t, "{}"), render(t, "probe: {kernelLog: true}")
	assert.NotContains(t, strings.Join(plain.args("probe"), " "), "--kernel-log")

	container := &reading.pod("probe").Containers[0]
	assert.Equal(t, &corev1.SecurityContext{
		Privileged: new(true), RunAsUser: new(int64(0)), RunAsNonRoot: new(false), ReadOnlyRootFilesystem: new(true),
	}, container.SecurityContext)
	flag := slices.Index(container.Args, "--kernel-log=/dev/kmsg")
	require.GreaterOrEqual(t, flag, 0)

	container.Args = slices.Delete(container.Args, flag, flag+1)
	container.SecurityContext = plain.pod("probe").Containers[0].SecurityContext
	assert.Equal(t, plain.pod("probe"), reading.pod("probe"))

	delete(plain, workloadName("probe"))
	delete(reading, workloadName("probe"))
	assert.Equal(t, plain, reading)
}

func TestKernelLogMustBeABoolean(t *testing.T) {
	// Helm would take any string for true.
	_, err := template(t, `probe: {kernelLog: "false"}`)
	assert.ErrorContains(t, err, "kernelLog")
}
