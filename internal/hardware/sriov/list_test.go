package sriov_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListHasOnlyNetworkAdaptersWithSRIOV(t *testing.T) {
	const infiniBand, gpu, plainNIC = "0000:18:00.0", "0000:5e:00.0", "0000:86:00.0"
	r := newRig(t, 2)
	for name, files := range map[string]map[string]string{
		infiniBand:       {"class": "0x0c0600\n", "sriov_totalvfs": "8\n"},
		gpu:              {"class": "0x030200\n", "sriov_totalvfs": "16\n"},
		plainNIC:         {"class": "0x020000\n"},
		"not-an-address": {"class": "0x020000\n", "sriov_totalvfs": "8\n"},
	} {
		require.NoError(t, os.Mkdir(r.path(devices+name), 0o755))
		for file, content := range files {
			require.NoError(t, os.WriteFile(r.path(devices+name+"/"+file), []byte(content), 0o644))
		}
	}
	addresses, err := r.host.List()
	require.NoError(t, err)
	assert.Equal(t, []string{infiniBand, port0, port1}, addresses)

	require.NoError(t, os.RemoveAll(r.path(devices)))
	addresses, err = r.host.List()
	require.NoError(t, err, "a machine need not have a PCI bus")
	assert.Empty(t, addresses)

	require.NoError(t, os.WriteFile(r.path("sys/bus/pci/devices"), nil, 0o644))
	_, err = r.host.List()
	require.EqualError(t, err, "read sys/bus/pci/devices: not a directory")
}
