package host

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

func TestALiveMachineUsesOurProcAndMustHaveAnOSRelease(t *testing.T) {
	m := newMachine(t, "proc/sys/kernel/osrelease", "another")
	m.reader = NewReader(sysroot.Root{Path: m.Root, Live: true})
	host, unreadable := m.read()
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	require.NoError(t, err)
	assert.Equal(t, strings.TrimSpace(string(release)), host.GetKernel().GetRelease())
	assert.Contains(t, host.GetUnknown(), "osRelease")
	assert.Contains(t, unreadable, "etc/os-release: not found under the sysroot")
	assert.NotEmpty(t, host.GetCpu().GetFeatures())
}
