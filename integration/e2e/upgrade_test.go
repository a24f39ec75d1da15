//go:build e2e && upgrade

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// TestUpgradeFromTheLastRelease follows the manual's steps while a pod runs behind a closed gate, and then goes back.
func TestUpgradeFromTheLastRelease(t *testing.T) {
	old := os.Getenv("NODEMUSTER_OLD_RELEASE")
	require.NotEmpty(t, old, "run this through `make e2e-upgrade`")
	s := &scenario{Cluster: startNode(t)}
	defer s.describeOnFailure(t)
	s.deleteCRDs()
	s.mountMachine(t)
	s.shell(t, fmt.Sprintf("helm install nodemuster %q --namespace nodemuster --create-namespace --wait %q", filepath.Join(old, "deploy", "chart"), probeSyntheticRoot))
	s.Apply(policies)
	for _, example := range []string{"gpu-labels", "nfd-labels", "pool-infiniband", "gate-missing-devices"} {
		s.Kubectl("apply", "--filename="+filepath.Join(old, "deploy", "examples", example+".yaml"))
	}
	s.awaitNode(`{.status.allocatable.example\.com/infiniband}=8`)
	s.awaitNode(`{.metadata.labels.feature\.node\.kubernetes\.io/pci-0302_10de\.present}=true`)
	s.awaitNode(`{.spec.taints[0].key}=readiness.k8s.io/network`)
	s.openGate(t)
	s.setNetworkReady(corev1.ConditionFalse)
	s.awaitNode(`{.spec.taints[0].key}=readiness.k8s.io/network`)
	s.awaitLeader("labelrule/gpu-count")
	oldImages := s.images()
	require.Contains(t, s.Node(nodeName).Annotations[ownership.RecordAnnotation], `"v":1`)

	moves := s.RecordMoves()
	s.shell(t, manualCommands(t, "install.md", "kubectl apply --server-side"))
	s.awaitImages(t, func(t *assert.CollectT, images []string) {
		assert.Len(t, images, len(oldImages))
		for _, image := range images {
			assert.NotContains(t, oldImages, image)
		}
	})
	s.awaitLeader("labelrule/gpu-count")
	assert.Empty(t, moves(), "the upgrade")
	assert.Contains(t, s.Muster("explain", nodeName), "ReadinessRule/network closed")

	// The new services own what the old ones wrote.
	s.loseGPU(t)
	s.awaitNode(`{.spec.taints[1].key}=readiness.k8s.io/all-devices`)
	s.Muster("accept", nodeName)
	s.setNetworkReady(corev1.ConditionTrue)
	testenv.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, s.Node(nodeName).Spec.Taints) })

	s.Kubectl("annotate", "node", nodeName, "nodemuster.io/accepted-") // Releasing a node would remove this too.
	moves()
	s.shell(t, "muster() { "+filepath.Join(s.Bin, "muster")+` "$@"; }`+"\n"+
		strings.ReplaceAll(manualCommands(t, "install.md", "kubectl --namespace nodemuster scale"), "REVISION", "1"))
	s.awaitImages(t, func(t *assert.CollectT, images []string) { assert.ElementsMatch(t, oldImages, images) })
	s.awaitLeader("labelrule/gpu-count")
	assert.Empty(t, moves(), "going back")
	assert.Equal(t, "Running 0", s.Kubectl("get", "pod/workload", "--output=jsonpath={.status.phase} {..restartCount}"))
}

func (s *scenario) shell(t *testing.T, commands string) {
	t.Helper()
	_, err := s.Exec(t.Context(), fmt.Sprintf("set -e; cd %q\n%s", testenv.Root(), commands), "bash")
	require.NoError(t, err)
}

func (s *scenario) images() []string {
	return strings.Fields(s.Kubectl("get", "pods", "--namespace="+testenv.Namespace, "--output=jsonpath={.items[*].spec.containers[*].image}"))
}

// awaitImages is needed because Helm does not wait for the pods that it replaced to end.
func (s *scenario) awaitImages(t *testing.T, check func(*assert.CollectT, []string)) {
	t.Helper()
	testenv.Eventually(t, func(t *assert.CollectT) { check(t, s.images()) })
}
