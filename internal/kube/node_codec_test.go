package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func TestSlimNodesLackOnlyWhatIsNeverRead(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	serializers := withSlimNodes(serializer.NewCodecFactory(scheme).WithoutConversion())
	info, _ := runtime.SerializerInfoForMediaType(serializers.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	encode := func(object runtime.Object) []byte {
		encoded, err := runtime.Encode(serializers.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), object)
		require.NoError(t, err)
		return encoded
	}
	assertDecodes := func(want runtime.Object, encoded []byte, into runtime.Object) {
		t.Helper()
		got, _, err := serializers.DecoderToVersion(info.Serializer, corev1.SchemeGroupVersion).Decode(encoded, nil, into)
		require.NoError(t, err)
		assert.True(t, equality.Semantic.DeepEqual(want, got), "got %v", got)
	}
	slim := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"k": "v"}, ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubelet"}}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "t"}}, ProviderID: "aws:///i-1"},
		Status: corev1.NodeStatus{
			Capacity:   corev1.ResourceList{"cpu": resource.MustParse("2"), "a.com/b": resource.MustParse("8")},
			Conditions: []corev1.NodeCondition{{Type: "Ready"}, {Type: "Other"}}, NodeInfo: corev1.NodeSystemInfo{BootID: "boot"},
		},
	}
	whole := slim
	whole.Status.Allocatable, whole.Status.Images = slim.Status.Capacity, []corev1.ContainerImage{{Names: []string{"image"}}}

	assertDecodes(&slim, encode(&whole), nil)
	assertDecodes(&slim, encode(&whole), slim.DeepCopy())
	page := metav1.ListMeta{ResourceVersion: "7", Continue: "next"}
	assertDecodes(&corev1.NodeList{ListMeta: page, Items: []corev1.Node{slim, {}, slim}}, encode(&corev1.NodeList{ListMeta: page, Items: []corev1.Node{whole, {}, whole}}), &corev1.NodeList{})
	assertDecodes(&metav1.Status{Code: 410}, encode(&metav1.Status{Code: 410}), &corev1.Node{})

	_, _, err := info.Serializer.Decode(encode(&whole)[:40], nil, nil)
	require.EqualError(t, err, "unexpected EOF")
}
