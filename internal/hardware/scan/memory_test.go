package scan

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const linkDowned = "infiniband/mlx5_0/ports/1/counters/link_downed"

func railScanner(t *testing.T) (*sysfstest.Tree, *Scanner) {
	tree, err := sysfstest.GPUServer()[2:4].Write(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, tree.Set(sysfstest.InfiniBandAddress(0), linkDowned, "0"))
	scanner, err := New(tree.Root)
	require.NoError(t, err)
	return tree, scanner
}

func TestCostlyReadsAreRareOnARunningKernel(t *testing.T) {
	for name, test := range map[string]struct {
		file, information string
		asleep            bool
		want              int
	}{
		"a port's counters":          {file: linkDowned, want: 20},
		"an adapter's firmware":      {file: "fw_ver", want: 1},
		"a GPU's ids":                {file: "information", information: "GPU UUID: GPU-1\nVideo BIOS: 96", want: 1},
		"ids that are not known yet": {file: "information", want: 5},
		"the ids of a sleeping GPU":  {file: "information", asleep: true, want: 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tree, scanner := railScanner(t)
				require.NoError(t, tree.SetFile("proc/driver/nvidia/gpus/0000:19:00.0/information", test.information))
				if test.asleep {
					require.NoError(t, tree.Sleep(sysfstest.GPUAddress(0)))
				}
				reads := 0
				onOpen(t, test.file, func() { reads++ })
				for range 60 { // ten minutes
					// The devices are read as a copy, which leaves the host's network alone.
					scanner.live = false
					p := scanner.readDevices()
					scanner.live, scanner.tree = true, readTree(p.bus)
					p.findFaults()
					time.Sleep(10 * time.Second)
				}
				assert.Equal(t, test.want, reads)
			})
		})
	}
}

func TestCountersThatAlwaysAnswerLateAreStillJudged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree, scanner := railScanner(t)
		var reads atomic.Int32
		onOpen(t, linkDowned, func() { reads.Add(1); time.Sleep(time.Second) })
		scan := func() *nodemusterv1.Inventory {
			defer time.Sleep(10 * time.Second)
			inventory, err := scanner.Scan()
			require.NoError(t, err)
			assert.True(t, inventory.GetComplete())
			return inventory
		}
		assert.Equal(t, "counters: no answer within 500ms", scan().GetUnreadable()[0].GetError())
		scan()
		require.NoError(t, tree.Set(sysfstest.InfiniBandAddress(0), linkDowned, "5"))
		scan()
		faults := scan().GetFaults()
		require.Len(t, faults, 1)
		assert.Equal(t, "LinkFlapping", faults[0].GetCode())
		assert.EqualValues(t, 2, reads.Load())
	})
}
