package query

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestLookingOverAFleet(t *testing.T) {
	s := &transcript{fixture: newFixture(t)}
	s.PatchNodes(`{"metadata": {"labels": {"node.kubernetes.io/instance-type": "p5.48xlarge"}},
		"status": {"nodeInfo": {"kernelVersion": "6.8.0-51-generic", "osImage": "Ubuntu 24.04.1 LTS"}}}`, gpuNodes...)
	s.PatchNodes(`{"status": {"nodeInfo": {"kernelVersion": "6.8.0-52-generic"}}}`, "gpu-1", "gpu-5")
	s.report(testenv.Inventory(t, sysfstest.GPUServer(), func(tree *sysfstest.Tree) error { return tree.SlowPort(sysfstest.InfiniBandAddress(2), 200) }), "gpu-2")
	s.report(testenv.Inventory(t, sysfstest.GPUServer(), vanishes), "gpu-4")
	s.ApplyPolicy(v1alpha1.KindDevicePool, "gpus",
		`nodeSelector: {matchExpressions: [{key: example.com/block, operator: Exists}]}, select: has(device.gpu), count: 8, resourceName: example.com/gpu`)
	for _, name := range gpuNodes {
		s.await(name, func(node *pb.GetNodeResponse) bool { return len(node.GetNode().GetKubernetes().GetResources()) == 1 })
	}

	s.run("outliers")
	s.run("outliers", "--by", "example.com/block")
	s.run("outliers", "-o", "csv")
	s.run("outliers", "--by", "example.com/blokc")
	s.run("inventory", "--all", "-l", "!example.com/block", "-o", "wide")
	s.run("inventory", "--all", "gpu-1")
	s.run("inventory", "gpu-1", "-L", "example.com/block")
	t.Run("the Go client", func(t *testing.T) { runClient(t, s.fixture) })
	t.Run("every device is a row of CSV", func(t *testing.T) { checkDeviceRows(t, s.fixture) })
	t.Run("names are completed", func(t *testing.T) { checkCompletion(t, s.fixture) })

	s.SetNodeCondition("Ready", "Unknown", "gpu-2")
	s.Kubectl("taint", "node", "gpu-3", "karpenter.sh/disrupted:NoSchedule")
	s.Core("nodes", "").Patch("gpu-5", `{"metadata": {"finalizers": ["example.com/drain"]}}`)
	s.Kubectl("delete", "node", "gpu-5", "--wait=false")
	s.await("gpu-5", func(node *pb.GetNodeResponse) bool { return node.GetNode().GetDisruption() != "" })
	s.run("nodes", "-L", "example.com/block")
	s.run("nodes", "-o", "wide", "-l", "example.com/block=b")
	s.run("nodes", "-o", "csv", "-L", "example.com/block")
	s.run("nodes", "--no-headers", "--where", "size(gpus) == 7")
	s.run("find", "--where", "size(gpus) == 8", "--count", "2", "-L", "example.com/block")
	s.run("find", "-o", "csv")
	s.run("explain", "gpu-5")
	s.compareWith("fleet.txt")

	t.Run("a watch outlasts its planner", func(t *testing.T) { checkWatch(t, s.fixture) })
}

func checkDeviceRows(t *testing.T, f *fixture) {
	inventory := testenv.Inventory(t, sysfstest.SRIOVHost())
	inventory.Devices[0].FirmwareVersion = "=1+1,\"\n"
	f.report(inventory, "cpu-1")
	records, err := csv.NewReader(strings.NewReader(f.Muster("inventory", "--all", "-o", "csv", "--insecure", "--planner="+f.planner.Address))).ReadAll()
	require.NoError(t, err)
	rows, perNode := map[string]map[string]string{}, map[string]int{}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows[row["node"]+" "+row["pci_address"]] = row
		perNode[row["node"]]++
	}
	assert.Equal(t, map[string]int{"cpu-1": 10, "gpu-1": 21, "gpu-2": 21, "gpu-3": 21, "gpu-4": 20, "gpu-5": 21}, perNode)
	assert.Equal(t, `'=1+1,"\n`, rows["cpu-1 0000:3b:00.0"]["firmware_version"])
	assert.Subset(t, rows["gpu-2 "+sysfstest.InfiniBandAddress(2)], map[string]string{
		"kind": "nic", "vendor_id": "15b3", "driver": "mlx5_core", "interfaces": "ib2", "rdma_ports": "mlx5_2/1", "rdma_rates_gbps": "200", "unknown": "",
	})
	assert.Contains(t, blocks(t, "cli.md", "csv"), strings.Join(records[0], ",")+"\n")
}

func checkCompletion(t *testing.T, f *fixture) {
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "healthy", `dryRun: true, checks: [{name: all, expression: 'true'}], taint: {key: example.com/down, effect: NoSchedule}`)
	f.await("gpu-5", func(node *pb.GetNodeResponse) bool { return len(node.GetVerdicts()) == 2 })
	for typed, want := range map[string]string{
		"explain c":                      "cpu-1",
		"inventory n":                    "new-1",
		"topology gpu-1 ":                "",
		"accept gpu-1 gpu-3 g":           "gpu-2 gpu-4 gpu-5",
		"release c":                      "cpu-1",
		"override n":                     "new-1",
		"override gpu-1 ":                "healthy",
		"override gpu-1 ReadinessRule/h": "ReadinessRule/healthy",
		"approve ":                       "DevicePool/gpus ReadinessRule/healthy",
		"approve dev":                    "devicepool/gpus",
		"approve devicepools/":           "devicepools/gpus",
		"approve pod/":                   "",
	} {
		printed := f.Muster(append([]string{"__completeNoDesc", "--insecure", "--planner=" + f.planner.Address}, strings.Split(typed, " ")...)...)
		assert.Equal(t, strings.Fields(want+" :4"), strings.Fields(printed), typed) // 4 tells the shell to offer no files.
	}
}

func checkWatch(t *testing.T, f *fixture) {
	watch := f.Run(testenv.Binary("muster"), "nodes", "--watch", "--selector=example.com/block=a", "--insecure", "--planner="+f.planner.Address)
	var want []string
	expect := func(lines ...string) {
		t.Helper()
		want = append(want, lines...)
		testenv.Eventually(t, func(t *assert.CollectT) {
			var starts []string
			for line := range strings.Lines(watch.Log()) {
				starts = append(starts, fmt.Sprint(strings.Fields(line)[:2]))
			}
			assert.Equal(t, want, starts)
		})
	}
	expect("[NAME STATE]", "[gpu-1 ok]", "[gpu-2 NotReady]", "[gpu-3 disrupted]")
	f.Kubectl("label", "node", "gpu-1", "example.com/in-no-column=true")
	f.SetNodeCondition("Ready", "True", "gpu-2")
	expect("[gpu-2 ok]")

	require.NoError(t, f.planner.Stop())
	expect("[muster: reconnecting]")
	f.Core("nodes", "").Delete("gpu-3")
	// The watch is paused until the new planner has every report, so that it sees only what has really changed.
	require.NoError(t, watch.Pause())
	require.NoError(t, f.planner.Restart(t.Context()))
	for _, name := range []string{"gpu-1", "gpu-2"} {
		f.await(name, func(node *pb.GetNodeResponse) bool { return node.GetNode().GetUnknown() == "" })
	}
	require.NoError(t, watch.Resume())
	expect("[gpu-3 removed]")
	require.NoError(t, watch.Stop(), "a signal ends it with the exit code 0")
}
