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

// Text replaces the invalid UTF-8 in a string. The API server stores any bytes that it is sent as protobuf, but a gRPC
// message with such a string cannot be encoded, so one node could break every batch and listing that includes it.
func Text(bytes string) string { return strings.ToValidUTF8(bytes, "\uFFFD") }

// Count formats an extended resource's quantity in plain digits: "1000" where the API server would write "1k".
func Count(quantity resource.Quantity) string { return strconv.FormatInt(quantity.Value(), 10) }
