package topology_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
)

const noNUMA = -1

// at places a device below the slash-separated bridges that start its path.
func at(path string, numaNode int32) *nodemusterv1.Device {
	steps := strings.Split(path, "/")
	device := &nodemusterv1.Device{PciAddress: path, PciPath: steps[:len(steps)-1]}
	if numaNode != noNUMA {
		device.NumaNode = &numaNode
	}
	return device
}

func TestBetween(t *testing.T) {
	for name, test := range map[string]struct {
		a, b *nodemusterv1.Device
		want string
	}{
		"two functions of one card":             {at("host/port/a", 0), at("host/port/b", 0), "PIX"},
		"two ports of one switch":               {at("host/port/up/down1/a", 0), at("host/port/up/down2/b", 0), "PIX"},
		"one is behind a second switch":         {at("host/port/up/down1/a", 0), at("host/port/up/down2/up2/down3/b", 0), "PXB"},
		"two root ports of one host bridge":     {at("host/port1/a", noNUMA), at("host/port2/b", noNUMA), "PHB"},
		"both sit on the root bus":              {at("host/a", 0), at("host/b", 0), "PHB"},
		"two host bridges of one NUMA node":     {at("host1/a", 1), at("host2/b", 1), "NODE"},
		"two NUMA nodes":                        {at("host1/a", 0), at("host2/b", 1), "SYS"},
		"an unknown NUMA node is not node zero": {at("host1/a", 0), at("host2/b", noNUMA), "unknown"},
		"one has no place in the tree":          {at("a", 0), at("host/b", 0), "unknown"},
		"one is nil":                            {nil, at("host/b", 0), "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, topology.Between(test.a, test.b).String())
			assert.Equal(t, test.want, topology.Between(test.b, test.a).String())
		})
	}
}

func TestNearest(t *testing.T) {
	type devices = []*nodemusterv1.Device
	gpu := at("host/port/up/down1/gpu", 0)
	near1, near2 := at("host/port/up/down2/nic", 0), at("host/port/up/down3/nic", 0)
	far, hidden := at("host2/nic", 1), at("host3/nic", noNUMA)

	assert.Equal(t, devices{near1, near2}, topology.Nearest(gpu, devices{far, near1, hidden, gpu, near2}))
	assert.Equal(t, devices{far}, topology.Nearest(gpu, devices{hidden, far}))
	assert.Empty(t, topology.Nearest(gpu, devices{hidden}))
}
