package network

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const nfd = "feature.node.kubernetes.io/"

func TestTheShippedRulesGiveNFDsLabels(t *testing.T) {
	f := newFixture(t)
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
		f.CreateNodes(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: present(node.fromNFD)}}, name)
		tree := testenv.WriteMachine(t, node.machine)
		f.StartProbe(name, "--planner="+planner.Address, "--sysroot="+tree.Root)
	}
	history := f.RecordNode("gpu")

	rules := "--filename=" + testenv.Example("nfd-labels")
	f.Kubectl("apply", rules)
	testenv.Eventually(f.t, func(t *assert.CollectT) {
		assert.Equal(t, strings.Repeat("4 ", 12)+"4", f.Kubectl("get", rules, "--output=jsonpath={.items[*].status.nodes.converged}"))
	})
	for name, node := range nodes {
		assert.Equal(t, present(node.want), f.Node(name).Labels, name)
	}
	f.AwaitNodes("the adopted label in the record", func(node *corev1.Node) bool {
		return strings.Contains(node.Annotations[ownership.RecordAnnotation], "pci-0302_10de.present")
	}, "gpu")
	for _, version := range history() {
		require.Contains(t, version.Labels, nfd+"pci-0302_10de.present", "the label had a gap")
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
