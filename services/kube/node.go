package kube

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// TaintID is what identifies a taint: "key:effect".
func TaintID(key, effect string) string { return key + ":" + effect }

// SplitTaintID is the reverse of TaintID.
func SplitTaintID(id string) (key, effect string) {
	key, effect, _ = strings.Cut(id, ":")
	return key, effect
}

// TaintsToProto converts a Node's taints, losing nothing.
func TaintsToProto(taints []corev1.Taint) []*pb.Taint {
	var converted []*pb.Taint
	for _, taint := range taints {
		next := &pb.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)}
		if taint.TimeAdded != nil {
			next.TimeAdded = timestamppb.New(taint.TimeAdded.Time)
		}
		converted = append(converted, next)
	}
	return converted
}

// TaintsFromProto is the reverse of TaintsToProto.
func TaintsFromProto(taints []*pb.Taint) []corev1.Taint {
	var converted []corev1.Taint
	for _, taint := range taints {
		next := corev1.Taint{Key: taint.GetKey(), Value: taint.GetValue(), Effect: corev1.TaintEffect(taint.GetEffect())}
		if taint.GetTimeAdded() != nil {
			next.TimeAdded = new(metav1.NewTime(taint.GetTimeAdded().AsTime()))
		}
		converted = append(converted, next)
	}
	return converted
}

// Provider names the cloud in a Node's provider id, such as aws. It is empty when there is none.
func Provider(providerID string) string {
	if strings.HasPrefix(providerID, "ocid1.") {
		return "oci"
	}
	if scheme, _, found := strings.Cut(providerID, "://"); found {
		return scheme
	}
	return ""
}

// Count spells an extended resource's quantity in plain digits, where the API server would write 1k.
func Count(quantity resource.Quantity) string { return strconv.FormatInt(quantity.Value(), 10) }
