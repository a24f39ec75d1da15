package kube

import (
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/intern"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// PruneNode keeps what planning needs of a Node, which leaves out most of its size: images and managed fields.
func PruneNode(node *corev1.Node) *pb.Node {
	info := node.Status.NodeInfo
	pruned := &pb.Node{
		Name: node.Name, Uid: string(node.UID), ResourceVersion: node.ResourceVersion,
		Created: timestamppb.New(node.CreationTimestamp.Time),
		Labels:  internLabels(node.Labels), Annotations: annotationsAsText(node.Annotations),
		Taints: TaintsToProto(node.Spec.Taints), Unschedulable: node.Spec.Unschedulable, ProviderId: Text(node.Spec.ProviderID),
		Conditions: pruneConditions(node.Status.Conditions), Deleting: node.DeletionTimestamp != nil,
		System: &pb.NodeSystem{
			BootId: Text(info.BootID), MachineId: Text(info.MachineID), SystemUuid: Text(info.SystemUUID),
			OperatingSystem: shared(info.OperatingSystem), OsImage: shared(info.OSImage), KernelVersion: shared(info.KernelVersion),
			Architecture: shared(info.Architecture), KubeletVersion: shared(info.KubeletVersion),
			ContainerRuntimeVersion: shared(info.ContainerRuntimeVersion),
		},
	}
	for name, quantity := range node.Status.Capacity {
		if !ownership.IsExtendedResource(string(name)) {
			continue
		}
		if pruned.Resources == nil {
			pruned.Resources = map[string]string{}
		}
		pruned.Resources[shared(name)] = Count(quantity)
		if !quantity.IsZero() && kubeletSetCapacity(node, string(name)) {
			pruned.PluginResources = append(pruned.PluginResources, string(name))
		}
	}
	slices.Sort(pruned.GetPluginResources())
	return pruned
}

func pruneConditions(conditions []corev1.NodeCondition) []*pb.NodeCondition {
	pruned, stamp := slices.Grow([]*pb.NodeCondition(nil), len(conditions)), (*timestamppb.Timestamp)(nil)
	for _, condition := range conditions {
		// Some reporters set only one of the two times.
		reported := condition.LastHeartbeatTime
		if reported.Before(&condition.LastTransitionTime) {
			reported = condition.LastTransitionTime
		}
		// The kubelet reports all of its conditions at once, so they can share a timestamp.
		if stamp == nil || !stamp.AsTime().Equal(reported.Time) {
			stamp = timestamppb.New(reported.Time)
		}
		next := &pb.NodeCondition{Type: shared(condition.Type), Status: shared(condition.Status), Reason: shared(condition.Reason)}
		// A time after the year 9999 is dropped, because it could not be written to the ownership record.
		if !reported.IsZero() && stamp.IsValid() {
			next.Reported = stamp
		}
		pruned = append(pruned, next)
	}
	return pruned
}

// shared returns a shared copy of a string, to save memory on the values that most nodes have in common.
func shared[S ~string](text S) string { return intern.Text(Text(string(text))) }

func internLabels(labels map[string]string) map[string]string {
	copied := make(map[string]string, len(labels))
	for key, value := range labels {
		copied[shared(key)] = shared(value)
	}
	return copied
}

// annotationsAsText applies Text to each value. It returns the same map if every value is valid already, as is usual.
func annotationsAsText(annotations map[string]string) map[string]string {
	for _, value := range annotations {
		if utf8.ValidString(value) {
			continue
		}
		copied := make(map[string]string, len(annotations))
		for key, value := range annotations {
			copied[key] = Text(value)
		}
		return copied
	}
	return annotations
}
