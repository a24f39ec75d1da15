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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestARealSchedulerPlacesPodsByHardware(t *testing.T) {
	example, binary := filepath.Join(testenv.Root(), "examples", "extender"), filepath.Join(t.TempDir(), "extender")
	printed, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, example).CombinedOutput()
	require.NoError(t, err, string(printed))
	printed, err = exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if and .DepOnly .Module .Module.Main}}{{.ImportPath}}{{end}}", example).Output()
	require.NoError(t, err)
	assert.Equal(t, "github.com/nodemuster/nodemuster/gen/nodemuster/v1\n", string(printed), "it imports only gen/")

	r := newRig(t)
	r.report(sysfstest.GPUServer(), vanishes, "gpu-4")
	address := testenv.FreeAddress()
	r.Run(binary, "--listen="+address, "--insecure", "--planner="+r.planner.Address)
	shipped, err := os.ReadFile(filepath.Join(example, "scheduler.yaml"))
	require.NoError(t, err)
	local := strings.NewReplacer("127.0.0.1:9750", address, "/etc/kubernetes/scheduler.conf", r.Kubeconfig)
	config, err := r.WriteFile("scheduler-*.yaml", local.Replace(string(shipped)))
	require.NoError(t, err)
	_, err = r.RunProgram("kube-scheduler", "--config="+config, "--secure-port=0")
	require.NoError(t, err)

	r.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	for name, c := range map[string]struct{ where, node, pending string }{
		"seven-gpus":  {where: "size(gpus) == 7", node: "gpu-4"},
		"virtual-nic": {where: `nics.exists(n, n.physfn != "")`, node: "cpu-1"},
		"too-many":    {where: "size(gpus) > 8", pending: "7 node(s) lack the hardware"},
		"typo":        {where: "size(gpu) > 0", pending: "1:6: undeclared reference to 'gpu'"},
	} {
		pods := r.Client.CoreV1().Pods(metav1.NamespaceDefault)
		_, err := pods.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"scheduling.nodemuster.io/where": c.where}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/job"}}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		clustertest.Eventually(t, func(t *assert.CollectT) {
			pod, err := pods.Get(r.t.Context(), name, metav1.GetOptions{})
			require.NoError(t, err)
			require.Len(t, pod.Status.Conditions, 1)
			assert.Equal(t, c.node, pod.Spec.NodeName, name)
			assert.Contains(t, pod.Status.Conditions[0].Message, c.pending, name)
		})
	}
}
