package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestMachinesDiffer(t *testing.T) {
	const (
		uuid, swapped = "0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9", "3D2C1B0A-5F4E-7160-8293-A4B5C6D7E8F9"
		scaleSet      = "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/pool/virtualMachines/3"
	)
	id := func(systemUUID, providerID, machineID string) ownership.MachineID {
		return ownership.MachineID{SystemUUID: systemUUID, ProviderID: providerID, MachineID: machineID}
	}
	for name, test := range map[string]struct {
		before, now     ownership.MachineID
		sharesMachineID bool
		want            bool
	}{
		"a reinstalled machine is the same":                   {id("s", "", "1"), id("S", "", "2"), false, false},
		"so is one whose UUID is byte-swapped":                {id(uuid, "", "1"), id(swapped, "", "2"), false, false},
		"also inside a provider id":                           {id("", "vsphere://"+uuid, ""), id("", "vsphere://"+swapped, ""), false, false},
		"a new mainboard under the same disks is the same":    {id("1", "", "m"), id("2", "", "m"), false, false},
		"two machines from one image differ":                  {id("1", "", "m"), id("2", "", "m"), true, true},
		"everything new is another machine":                   {id("1", "aws:///1", "1"), id("2", "aws:///2", "2"), false, true},
		"a provider's own id is trusted":                      {id("1", "openstack:///7", "1"), id("2", "openstack:///7", "2"), false, false},
		"one that a scale set reuses is not":                  {id("1", scaleSet, "m"), id("2", scaleSet, "m"), true, true},
		"nor one that is made from the node's name":           {id("1", "gce://p/z/i-7", "1"), id("2", "gce://p/z/i-7", "2"), false, true},
		"but a name may be made from an instance id":          {id("1", "aws:///z/i-7", "1"), id("2", "aws:///z/i-7", "2"), false, false},
		"without a UUID a new machineID may be a reinstall":   {id("", "k3s://i-7", "1"), id("", "k3s://i-7", "2"), false, false},
		"the provider id decides without a UUID":              {id("s", "aws:///1", ""), id("", "aws:///2", ""), false, true},
		"the machineID decides when there is nothing else":    {id("", "", "1"), id("", "", "2"), false, true},
		"nothing to compare is not a difference":              {id("s", "", ""), id("", "", "m"), false, false},
		"nor is a provider id that has yet to be set":         {id("", "aws:///1", "m"), id("", "", "m"), true, false},
		"only the first three groups of a UUID can be turned": {id(uuid, "", ""), id("3d2c1b0a-5f4e-7160-9382-a4b5c6d7e8f9", "", ""), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, test.before.Differs(test.now, "i-7.internal", test.sharesMachineID))
		})
	}
}
