package scan

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestPrimaryOutlastsItsCarrier(t *testing.T) {
	// An observation is what one scan finds of eth0, and which interface has the default route.
	type observation struct{ state, flags, routed string }
	var (
		routed    = observation{"up", "0x1003", "eth0"}
		unrouted  = observation{"up", "0x1003", ""}
		noCarrier = observation{"down", "0x1003", ""}
		setDown   = observation{"down", "0x1002", ""}
		replaced  = observation{"down", "0x1003", "eth1"}
	)
	for name, test := range map[string]struct {
		scans []observation
		want  []bool
	}{
		"the route goes with the carrier":    {[]observation{routed, noCarrier, unrouted, routed, unrouted}, []bool{true, true, true, true, false}},
		"another NIC takes over":             {[]observation{routed, noCarrier, replaced, noCarrier}, []bool{true, true, false, false}},
		"the route is deleted beforehand":    {[]observation{routed, unrouted, noCarrier}, []bool{true, false, false}},
		"someone sets the interface down":    {[]observation{routed, setDown}, []bool{true, false}},
		"it never carried the default route": {[]observation{unrouted, noCarrier}, []bool{false, false}},
	} {
		class, memory := t.TempDir(), primaryMemory{}
		require.NoError(t, os.Mkdir(filepath.Join(class, "eth0"), 0o755))
		var got []bool
		for _, s := range test.scans {
			require.NoError(t, os.WriteFile(filepath.Join(class, "eth0/flags"), []byte(s.flags), 0o644))
			host := &network{class: folder{path: class, errs: &scanErrors{}}, primary: map[string]bool{}}
			if s.routed != "" {
				host.primary[s.routed] = true
			}
			net := interfaceList{primary: host.primary["eth0"], interfaces: []*nodemusterv1.Interface{{Name: "eth0", State: s.state}}}
			got = append(got, memory.keep("0000:01:00.0", net, host))
		}
		assert.Equal(t, test.want, got, name)
	}
}
