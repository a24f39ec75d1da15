//go:build scheduler

package query

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestARealSchedulerPlacesPodsByHardware(t *testing.T) {
	example, binary := filepath.Join(testenv.Root(), "examples", "extender"), filepath.Join(t.TempDir(), "extender")
	printed, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, example).CombinedOutput()
	require.NoError(t, err, string(printed))
	printed, err = exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if and .DepOnly .Module .Module.Main}}{{.ImportPath}}{{end}}", example).Output()
	require.NoError(t, err)
	assert.Equal(t, "github.com/nodemuster/nodemuster/gen/nodemuster/v1\n", string(printed), "it imports only gen/")

	f := newFixture(t)
	f.report(testenv.Inventory(t, sysfstest.GPUServer(), vanishes), "gpu-4")
	address := testenv.FreeAddress()
	f.Run(binary, "--listen="+address, "--insecure", "--planner="+f.planner.Address)
	shipped, err := os.ReadFile(filepath.Join(example, "scheduler.yaml"))
	require.NoError(t, err)
	local := strings.NewReplacer("127.0.0.1:9750", address, "/etc/kubernetes/scheduler.conf", f.Kubeconfig)
	config := f.WriteFile("scheduler-*.yaml", local.Replace(string(shipped)))
	f.Run("kube-scheduler", "--config="+config, "--secure-port=0")

	f.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	for name, c := range map[string]struct{ where, node, pending string }{
		"seven-gpus":  {where: "size(gpus) == 7", node: "gpu-4"},
		"virtual-nic": {where: `nics.exists(n, n.physfn != "")`, node: "cpu-1"},
		"too-many":    {where: "size(gpus) > 8", pending: "7 node(s) lack the hardware"},
		"typo":        {where: "size(gpu) > 0", pending: "1:6: undeclared reference to 'gpu'"},
	} {
		pods := f.Core("pods", "default")
		pods.Create(`{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {scheduling.nodemuster.io/where: %q}},
			spec: {containers: [{name: main, image: example.com/job}]}}`, name, c.where)
		testenv.Await(pods, name, func(t *assert.CollectT, pod *corev1.Pod) {
			require.Len(t, pod.Status.Conditions, 1)
			assert.Equal(t, c.node, pod.Spec.NodeName, name)
			assert.Contains(t, pod.Status.Conditions[0].Message, c.pending, name)
		})
	}
}
