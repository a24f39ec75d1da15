package executor

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	eventutil "k8s.io/client-go/tools/record/util"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func (e *Executor) applyEvent(ctx context.Context, action *pb.EventAction) error {
	object, now := action.GetObject(), metav1.Now()
	if action.GetTime() != nil {
		now = metav1.NewTime(action.GetTime().AsTime())
	}
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: eventutil.GenerateEventName(object.GetName(), now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: object.GetApiVersion(), Kind: object.GetKind(),
			Namespace: object.GetNamespace(), Name: object.GetName(), UID: types.UID(object.GetUid()),
		},
		Type:           corev1.EventTypeNormal,
		Reason:         action.GetReason(),
		Message:        action.GetMessage(),
		Source:         corev1.EventSource{Component: fieldManager},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	if action.GetWarning() {
		event.Type = corev1.EventTypeWarning
	}
	// The API server accepts Events about cluster-scoped objects only in the default namespace.
	_, err := e.cluster.Events(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)).Create(ctx, event, metav1.CreateOptions{})
	return err
}
