package kube

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodemuster/nodemuster/internal/wire"
)

// withSlimNodes returns serializers that decode a Node without the parts of its status that nodemuster never reads.
// The list of images alone is most of a Node. They also avoid the two copies that client-go makes of each message.
// Everything else is left to the given serializers.
func withSlimNodes(usual runtime.NegotiatedSerializer) runtime.NegotiatedSerializer {
	slim := slimSerializers{NegotiatedSerializer: usual}
	for _, info := range usual.SupportedMediaTypes() {
		if info.MediaType == runtime.ContentTypeProtobuf {
			stream := *info.StreamSerializer
			stream.Serializer = eventSerializer{stream.Serializer}
			info.Serializer, info.StreamSerializer = nodeSerializer{info.Serializer}, &stream
		}
		slim.types = append(slim.types, info)
	}
	return slim
}

type slimSerializers struct {
	runtime.NegotiatedSerializer

	types []runtime.SerializerInfo
}

func (s slimSerializers) SupportedMediaTypes() []runtime.SerializerInfo { return s.types }

// These are field numbers from the .proto files of Kubernetes, which never changes one.
const (
	envelopeType, envelopeObject = 1, 2 // runtime.Unknown
	eventType, eventObject       = 1, 2 // WatchEvent
	extensionBytes               = 1    // RawExtension
	listItems                    = 2    // NodeList
	nodeMetadata, nodeStatus     = 1, 3 // Node
	metadataLabels               = 11   // ObjectMeta

	statusCapacity, statusConditions, statusNodeInfo = 1, 4, 7 // NodeStatus
)

// envelopePrefix starts every protobuf message from the API server.
var envelopePrefix = []byte("k8s\x00")

type nodeSerializer struct{ runtime.Serializer }

func (s nodeSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	var meta runtime.TypeMeta
	envelope, found := bytes.CutPrefix(data, envelopePrefix)
	encoded := wire.Get(envelope, envelopeObject)
	if found && encoded != nil && meta.Unmarshal(wire.Get(envelope, envelopeType)) == nil && meta.APIVersion == "v1" {
		kind := meta.GroupVersionKind()
		if into == nil && meta.Kind == "Node" {
			into = &corev1.Node{}
		}
		if node, wanted := into.(*corev1.Node); wanted && meta.Kind == "Node" {
			return node, &kind, decodeSlimNode(encoded, node)
		}
		if list, wanted := into.(*corev1.NodeList); wanted && meta.Kind == "NodeList" {
			return list, &kind, decodeSlimNodes(encoded, list)
		}
	}
	return s.Serializer.Decode(data, defaults, into)
}

// decodeSlimNode relies on the generated Unmarshal methods adding to what a message already has.
func decodeSlimNode(encoded []byte, node *corev1.Node) error {
	node.Reset()
	node.Labels = make(map[string]string, wire.Count(wire.Get(encoded, nodeMetadata), metadataLabels))
	node.Status.Conditions = make([]corev1.NodeCondition, 0, wire.Count(wire.Get(encoded, nodeStatus), statusConditions))
	return wire.Each(encoded, func(field wire.Field) error {
		if field.Number != nodeStatus {
			return node.Unmarshal(field.Encoded)
		}
		return wire.Each(field.Value, func(field wire.Field) error {
			if field.Number != statusCapacity && field.Number != statusConditions && field.Number != statusNodeInfo {
				return nil
			}
			return node.Status.Unmarshal(field.Encoded)
		})
	})
}

func decodeSlimNodes(encoded []byte, list *corev1.NodeList) error {
	*list = corev1.NodeList{Items: make([]corev1.Node, 0, wire.Count(encoded, listItems))}
	return wire.Each(encoded, func(field wire.Field) error {
		if field.Number != listItems {
			return list.Unmarshal(field.Encoded)
		}
		list.Items = append(list.Items, corev1.Node{})
		return decodeSlimNode(field.Value, &list.Items[len(list.Items)-1])
	})
}

type eventSerializer struct{ runtime.Serializer }

// Decode leaves a watch event's object in the watch's own buffer, from which it is decoded before the next is read.
func (s eventSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	event, wanted := into.(*metav1.WatchEvent)
	object := wire.Get(wire.Get(data, eventObject), extensionBytes)
	if !wanted || object == nil {
		return s.Serializer.Decode(data, defaults, into)
	}
	event.Type, event.Object.Raw = string(wire.Get(data, eventType)), object
	return event, defaults, nil
}
