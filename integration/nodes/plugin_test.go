package nodes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

func TestADevicePluginKeepsItsResourceWhateverTheKubeletIsCalled(t *testing.T) {
	const (
		capacity  = `"capacity":{"example.com/infiniband":"64"},"allocatable":{"example.com/infiniband":"64"}`
		heartbeat = `"conditions":[{"type":%q,"status":"True","lastHeartbeatTime":"2030-01-01T00:00:00Z"}]`
	)
	f := newFixture(t)
	nodes := f.Client.CoreV1().Nodes()
	register := func(name, manager string, capacity corev1.ResourceList) {
		// The API server tracks no field managers on a Node that was created with only a name and a status.
		metadata := metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}
		_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metadata, Status: corev1.NodeStatus{
			Capacity: capacity, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.34.2"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}},
		}}, metav1.CreateOptions{FieldManager: manager})
		require.NoError(t, err)
		f.report(gpuServer(t), name)
	}
	update := func(name, manager, status string) {
		_, err := nodes.Patch(t.Context(), name, types.StrategicMergePatchType, []byte(`{"status":{`+status+`}}`), metav1.PatchOptions{FieldManager: manager}, "status")
		require.NoError(t, err)
	}

	register("k3s", "k3s", nil)
	update("k3s", "k3s", capacity)
	register("microk8s", "kubelite", nil)
	update("microk8s", "kubelite", capacity)
	register("renamed", "acme-agent", nil)
	update("renamed", "acme-agent", capacity+","+fmt.Sprintf(heartbeat, "Ready"))
	register("upgraded", "acme-agent", nil)
	update("upgraded", "acme-agent", capacity+`,"nodeInfo":{"kubeletVersion":"v1.34.3"}`)
	register("plugin-comes-later", "acme-agent", nil)

	// None of these writers is a kubelet, so takeOver applies.
	register("restored", "backup-tool", corev1.ResourceList{infiniband: resource.MustParse("64")})
	register("edited", "k3s", nil)
	update("edited", "kubectl-patch", capacity)
	register("other-agent", "k3s", nil)
	update("other-agent", "health-agent", capacity+","+fmt.Sprintf(heartbeat, "example.com/Healthy"))

	f.ApplyPolicy(v1alpha1.KindDevicePool, "nics", `select: device.pciClass == "0207", resourceName: example.com/infiniband, takeOver: true`)
	f.awaitResource(8, "restored", "edited", "other-agent", "plugin-comes-later")
	update("plugin-comes-later", "acme-agent", capacity+","+fmt.Sprintf(heartbeat, "Ready"))

	status := f.awaitCounts(v1alpha1.KindDevicePool, "nics", v1alpha1.NodeCounts{Selected: 8, Converged: 3, Failed: 5})
	require.Len(t, status.Failures, 5)
	for _, failure := range status.Failures {
		require.Equal(t, "resource example.com/infiniband belongs to a device plugin", failure.Message, failure.Node)
	}
	f.awaitResource(64, "k3s", "microk8s", "renamed", "upgraded", "plugin-comes-later")
}
