package model

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

const crds = "customresourcedefinitions"

func crdName(resource string) string { return resource + "." + v1alpha1.GroupVersion.Group }

func (w *world) crdOf(kind v1alpha1.Kind) *object {
	return w.objects[crds][crdName(kind.Resource().Resource)]
}

func (w *world) createCRD(kind v1alpha1.Kind) {
	w.put(crds, newObject(fmt.Appendf(nil, `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": %q}}`,
		crdName(kind.Resource().Resource))))
}

// beginDeletingCRD does what the API server does first: it marks the CRD, and deletes each object of that kind.
func (w *world) beginDeletingCRD(kind v1alpha1.Kind) {
	marked := newObject(w.crdOf(kind).json)
	marked.SetDeletionTimestamp(new(metav1.NewTime(time.Now())))
	w.put(crds, marked)
	for _, r := range w.rules[kind].now() {
		w.remove(kind, r.name)
	}
}

// finishDeletingCRD ends the kind's watches, and has every further request for it answered with NotFound.
func (w *world) finishDeletingCRD(kind v1alpha1.Kind) { w.delete(crds, w.crdOf(kind).GetName()) }

func (w *world) lacksCRD(resource string) bool {
	for _, kind := range kinds {
		if kind.Resource().Resource == resource {
			return w.crdOf(kind) == nil
		}
	}
	return false
}
