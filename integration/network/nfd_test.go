package network

import (
	"fmt"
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
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const nfd = "feature.node.kubernetes.io/"

func TestTheShippedRulesGiveNFDsLabels(t *testing.T) {
	r := newRig(t)
	mixed := sysfstest.Machine{}
	for i, id := range []string{"0300 10de", "1200 1002", "0380 1002", "0300 1002", "0380 8086", "1200 1da3"} {
		class, vendor, _ := strings.Cut(id, " ")
		mixed = append(mixed, sysfstest.Device{Address: fmt.Sprintf("0000:1%d:00.0", i), ClassID: class, VendorID: vendor, DeviceID: "1000"})
	}
	mellanox := []string{"pci-15b3.present", "pci-15b3.sriov.capable", "network-sriov.capable", "rdma.capable"}
	nodes := map[string]struct {
		machine sysfstest.Machine
		// fromNFD is on the node beforehand. Of its labels, those in want are adopted, and the others stay.
		fromNFD, want []string
	}{
		"gpu": {
			sysfstest.GPUServer(), []string{"pci-0302_10de.present", "pci-0300_1a03.present"},
			append([]string{"pci-0302_10de.present", "pci-10de.present", "pci-0300_1a03.present"}, mellanox...),
		},
		"sriov": {sysfstest.SRIOVHost(), nil, append([]string{"network-sriov.configured"}, mellanox...)},
		"mixed": {mixed, nil, []string{
			"pci-0300_10de.present", "pci-10de.present", "pci-1200_1002.present", "pci-0380_1002.present",
			"pci-0300_1002.present", "pci-0380_8086.present", "pci-1200_1da3.present",
		}},
		"plain": {sysfstest.PlainVM(), nil, nil},
	}
	for name, node := range nodes {
		_, err := r.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: present(node.fromNFD)}}, metav1.CreateOptions{})
		require.NoError(t, err)
		tree, err := node.machine.Write(t.TempDir())
		require.NoError(t, err)
		r.StartProbe(name, "--planner="+planner.Address, "--sysroot="+tree.Root)
	}
	gpu, err := r.Client.CoreV1().Nodes().Get(t.Context(), "gpu", metav1.GetOptions{})
	require.NoError(t, err)
	changes, err := r.Client.CoreV1().Nodes().Watch(t.Context(), metav1.SingleObject(gpu.ObjectMeta))
	require.NoError(t, err)
	defer changes.Stop()

	rules := "--filename=" + filepath.Join(testenv.Root(), "deploy", "examples", "nfd-labels.yaml")
	r.Kubectl("apply", rules)
	clustertest.Eventually(r.t, func(t *assert.CollectT) {
		assert.Equal(t, strings.Repeat("4 ", 12)+"4", r.Kubectl("get", rules, "--output=jsonpath={.items[*].status.nodes.converged}"))
	})
	for name, node := range nodes {
		live, err := r.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, present(node.want), live.Labels, name)
	}
	clustertest.Eventually(r.t, func(t *assert.CollectT) {
		gpu, err = r.Client.CoreV1().Nodes().Get(r.t.Context(), "gpu", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Contains(t, gpu.Annotations[ownership.RecordAnnotation], "pci-0302_10de.present", "the label was not adopted")
	})
	for version := ""; version != gpu.ResourceVersion; {
		node, ok := (<-changes.ResultChan()).Object.(*corev1.Node)
		require.True(t, ok, "the watch ended")
		require.Contains(t, node.Labels, nfd+"pci-0302_10de.present", "the label had a gap")
		version = node.ResourceVersion
	}
}

func present(names []string) (labels map[string]string) {
	for _, name := range names {
		if labels == nil {
			labels = map[string]string{}
		}
		labels[nfd+name] = "true"
	}
	return labels
}
