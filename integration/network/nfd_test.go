package network

import (
	"errors"
	"fmt"
	"regexp"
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

// Which labels each machine gets is tested in integration/hardware.
func TestNFDsLabelsPassFromNFDToTheOldExampleToTheNewWithNoGap(t *testing.T) {
	f := newFixture(t)
	mixed := sysfstest.Machine{}
	for i, id := range []string{"0300 10de", "1200 1002", "0380 1002", "0300 1002", "0380 8086", "1200 1da3"} {
		class, vendor, _ := strings.Cut(id, " ")
		mixed = append(mixed, sysfstest.Device{Address: fmt.Sprintf("0000:1%d:00.0", i), ClassID: class, VendorID: vendor, DeviceID: "1000"})
	}
	fromNFD := map[string]string{nfd + "pci-0302_10de.present": "true", nfd + "pci-0300_1a03.present": "true", nfd + "kernel-version.major": "6"}
	f.CreateNodes(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: fromNFD}}, "gpu")
	f.CreateNodes(corev1.Node{}, "sriov", "mixed")
	histories, trees := map[string]func() []*corev1.Node{}, map[string]*sysfstest.Tree{}
	for name, machine := range map[string]sysfstest.Machine{"gpu": sysfstest.GPUServer(), "sriov": sysfstest.SRIOVHost(), "mixed": mixed} {
		trees[name], histories[name] = testenv.WriteMachine(t, machine), f.RecordNode(name)
		require.NoError(t, errors.Join(trees[name].AddHost(), trees[name].SetFeatureFile("gfd", "")))
		f.StartProbe(name, "--planner="+planner.Address, "--sysroot="+trees[name].Root, "--scan-interval=1h")
	}

	const old = "--filename=testdata/nfd-labels-0.2.0.yaml"
	for _, rules := range []string{old, "--filename=" + testenv.Example("nfd-labels")} {
		count := strings.Count(f.Kubectl("apply", rules), "created")
		testenv.Eventually(t, func(t *assert.CollectT) {
			assert.Equal(t, strings.Repeat("3 ", count-1)+"3", f.Kubectl("get", rules, "--output=jsonpath={.items[*].status.nodes.converged}"))
		})
	}
	f.Kubectl("delete", old)
	f.AwaitNodes("a record without the old rules", func(node *corev1.Node) bool {
		record := node.Annotations[ownership.RecordAnnotation]
		return strings.Contains(record, "nfd-pci-vendors") && !regexp.MustCompile(`nfd-(pci-\d|sriov|rdma-capable)`).MatchString(record)
	}, "gpu", "sriov", "mixed")

	// The probe's timer is an hour, so this shows that it watches the folder.
	require.NoError(t, trees["gpu"].SetFeatureFile("gfd", "nvidia.com/gpu.count=8"))
	f.AwaitLabel("nvidia.com/gpu.count", "8", "gpu")

	assert.Contains(t, f.Node("gpu").Annotations[ownership.RecordAnnotation], "pci-0300_1a03.present", "NFD's label was adopted")
	for name, history := range histories {
		var earlier map[string]string
		for _, version := range history() {
			for key, value := range earlier {
				require.Equal(t, value, version.Labels[key], "%s on %s", key, name)
			}
			earlier = version.Labels
		}
		assert.Equal(t, "ubuntu", earlier[nfd+"system-os_release.ID"], name)
	}
}
