package scan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestDeviceThatVanishesOnceIdentified(t *testing.T) {
	tree, err := sysfstest.SRIOVHost().Write(t.TempDir())
	require.NoError(t, err)
	scanner, err := New(tree.Root)
	require.NoError(t, err)
	errs := &scanErrors{}
	first := scanner.readBus(folder{path: tree.Root + "/sys", errs: errs}).functions[0]

	require.NoError(t, tree.Remove(first.address))
	assert.Nil(t, readDevice(first, nic, nil, nil), "it must not pass for a NIC without ports")
	assert.True(t, errs.incomplete)
	require.Len(t, errs.unreadable, 1)
	assert.Equal(t, "vanished during the scan", errs.unreadable[0].GetError())
}

func TestNoNamesWithoutADatabase(t *testing.T) {
	assert.Empty(t, loadNames(t.TempDir()).Vendors)
}
