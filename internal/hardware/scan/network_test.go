package scan

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Not every kernel that runs the tests can make bonds and VLANs, so this builds class/net as one would show them.
func TestPrimaryThroughBonds(t *testing.T) {
	class := t.TempDir()
	for name, content := range map[string]string{
		"bond0.7/lower_bond0": "", "bond0/lower_ib0": "", "bond0/lower_ib1": "", "bond0/bonding": "",
		"bond0/address": "02:00:00:00:00:01", "bond0.7/address": "02:00:00:00:00:01", "ovs/address": "02:00:00:00:00:01",
		"ib0/device": "", "ib1/device": "", "ib2/device": "", "ib3/device": "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Join(class, filepath.Dir(name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(class, name), []byte(content), 0o644))
	}

	for _, routed := range []string{"bond0", "bond0.7", "ovs"} {
		host := &network{class: folder{path: class, errs: &scanErrors{}}, primary: map[string]bool{}}
		host.markPrimary(routed)
		assert.True(t, host.carriesDefaultRoute("ib0", "02:00:00:00:00:01"), routed)
		assert.True(t, host.carriesDefaultRoute("ib1", "02:00:00:00:00:02"), "%s: a mate that keeps its own MAC address", routed)
		assert.False(t, host.carriesDefaultRoute("ib2", "02:00:00:00:00:03"), routed)
		assert.False(t, host.carriesDefaultRoute("ib3", "02:00:00:00:00:01"), "%s: a former member whose address the bond kept", routed)
	}
}
