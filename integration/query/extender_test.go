//go:build scheduler

package query

import (
	"fmt"
	"net"
	"os"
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
	example, binary := filepath.Join(testenv.Root(), "examples", "extender"), buildExample(t, "extender")
	f := newFixture(t)
	f.report(testenv.Inventory(t, sysfstest.GPUServer(), vanishes), "gpu-4")
	address := testenv.FreeAddress()
	extender := f.Run(binary, "--listen="+address, "--insecure", "--planner="+f.planner.Address)
	testenv.Eventually(t, func(c *assert.CollectT) {
		conn, err := net.Dial("tcp", address)
		require.NoError(c, err)
		assert.NoError(c, conn.Close())
	})
	shipped, err := os.ReadFile(filepath.Join(example, "scheduler.yaml"))
	require.NoError(t, err)
	local := strings.NewReplacer("127.0.0.1:9750", address, "/etc/kubernetes/scheduler.conf", f.Kubeconfig)
	config := f.WriteFile("scheduler-*.yaml", local.Replace(string(shipped)))
	f.Run("kube-scheduler", "--config="+config, "--secure-port=0")

	f.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	pods := f.Core("pods", "default")
	const required = "scheduling.nodemuster.io/required: 1"
	manifest := func(name, where, limits string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {scheduling.nodemuster.io/where: %q}},
			spec: {containers: [{name: main, image: example.com/job, resources: {limits: {%s}}}]}}`, name, where, limits)
	}
	create := func(name, where, limits string) { pods.Create("%s", manifest(name, where, limits)) }
	expect := func(name, node, pending string) {
		t.Helper()
		testenv.Await(pods, name, func(t *assert.CollectT, pod *corev1.Pod) {
			require.Len(t, pod.Status.Conditions, 1)
			assert.Regexp(t, "^"+node+"$", pod.Spec.NodeName, name)
			assert.Contains(t, pod.Status.Conditions[0].Message, pending, name)
		})
	}
	for name, c := range map[string]struct{ where, node, pending string }{
		"seven-gpus":  {where: "size(gpus) == 7", node: "gpu-4"},
		"virtual-nic": {where: `nics.exists(n, n.physfn != "")`, node: "cpu-1"},
		"too-many":    {where: "size(gpus) > 8", pending: "7 node(s) lack the hardware"},
		"typo":        {where: "size(gpu) > 0", pending: "1:6: undeclared reference to 'gpu'"},
	} {
		// While the extender is up, the annotation is enough.
		for name, limits := range map[string]string{name: required, name + "-annotated": ""} {
			create(name, c.where, limits)
			expect(name, c.node, c.pending)
		}
	}

	f.Kubectl("apply", "-f", filepath.Join(example, "admission.yaml"))
	testenv.Eventually(t, func(c *assert.CollectT) {
		_, err := f.Exec(t.Context(), "---\n"+manifest("careless", "true", ""), "kubectl", "create", "--dry-run=server", "--filename=-")
		assert.ErrorContains(c, err, "needs the limit scheduling.nodemuster.io/required")
	})

	extender.Kill()
	pods.Create(`{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {containers: [{name: main, image: example.com/job}]}}`)
	create("waiting", "size(gpus) == 7", required)
	expect("plain", ".+", "")
	expect("waiting", "", "connection refused")
	require.NoError(t, extender.Start())
	expect("waiting", "gpu-4", "")

	require.NoError(t, f.planner.Stop())
	create("no-planner", "size(gpus) == 7", required)
	create("no-requirement", "", "")
	expect("no-planner", "", "could not be checked")
	expect("no-requirement", ".+", "")
}
