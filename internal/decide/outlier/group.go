package outlier

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

type groupKey struct {
	basis pb.NodeGroup_Basis
	name  string
}

var (
	// These distributions give every node their own name as its instance type.
	notInstanceTypes = []string{"", "k3s", "rke2"}
	// These are what firmware says when the machine's maker has not filled in a product.
	notProducts = []string{"", "default string", "system product name", "to be filled by o.e.m."}
)

func groupOf(node Node, by string) groupKey {
	labels := node.Object.GetLabels()
	if by != "" {
		return groupKey{pb.NodeGroup_BASIS_LABEL, labels[by]}
	}
	if name := cmp.Or(labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelInstanceType]); !slices.Contains(notInstanceTypes, name) {
		return groupKey{pb.NodeGroup_BASIS_INSTANCE_TYPE, name}
	}
	dmi := node.Machine.Host.GetDmi()
	if product := strings.TrimSpace(dmi["product_name"]); !slices.Contains(notProducts, strings.ToLower(product)) {
		return groupKey{pb.NodeGroup_BASIS_MACHINE_MODEL, strings.TrimSpace(dmi["sys_vendor"] + " " + product)}
	}
	// This goes by the ids, because nodes with different copies of pci.ids have different names for one model.
	if i := slices.IndexFunc(node.Machine.Devices, machine.IsPhysicalGPU); i >= 0 {
		return groupKey{pb.NodeGroup_BASIS_GPU_MODEL, "GPU " + machine.Model(node.Machine.Devices[i])}
	}
	return groupKey{pb.NodeGroup_BASIS_GPU_MODEL, "no GPU"}
}
