package cleanup

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// maxNodeKey is the longest name that a Node can have.
const maxNodeKey = 253

// Target is what one policy needs of one object. It never changes.
type Target struct {
	Namespace, Name, UID, Version string
	// Selected is false for an object that is only here because it still carries the policy's record.
	Selected bool
	// NodeKey is the node name or hostname that the policy's expression gave.
	NodeKey string
	// Failure is the error of one of the policy's expressions.
	Failure error

	// Recorded is the policy's record on the object, and Unreadable why there is one that cannot be used.
	Recorded   *ownership.Binding
	Unreadable error
	// Recovery is what that record says of the policy's last outage. It is kept apart, as it says nothing of this target.
	Recovery *ownership.Recovery
	// OtherPolicies names the other policies that have a record on it, sorted.
	OtherPolicies []string
	// Labelled is set when it carries the Stale label, and OthersMarked when another policy has marked it.
	Labelled, OthersMarked bool

	// Claim identifies a PersistentVolume's claim. InUse is set when the executor has found the volume to be alive.
	Claim string
	InUse bool

	// Deleting is set once its deletion has begun. DeletedAt is then when that was asked for, and Finalizers hold it up.
	Deleting   bool
	DeletedAt  time.Time
	Finalizers []string
	// Gone is set when it no longer exists, and is remembered only for the pods that it left behind.
	Gone bool
}

// Observe reduces an object to a Target, or to nil if the policy neither selects it nor has a record on it.
// It takes our own keys off the object, so that writing them cannot change what a selector or an expression gives.
func (p *Policy) Observe(object *unstructured.Unstructured) *Target {
	t := &Target{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: string(object.GetUID()), Version: object.GetResourceVersion(),
		Deleting: object.GetDeletionTimestamp() != nil,
	}
	if t.Deleting {
		// The deletion timestamp is when the object's grace period ends, which may be in the future.
		grace := time.Duration(ptr.Deref(object.GetDeletionGracePeriodSeconds(), 0)) * time.Second
		t.DeletedAt, t.Finalizers = object.GetDeletionTimestamp().Add(-grace), object.GetFinalizers()
	}
	if p.Kind.GroupKind() == ownership.VolumeKind {
		t.Claim = ownership.ClaimOf(object)
	}
	theirLabels, theirAnnotations := object.GetLabels(), object.GetAnnotations()
	t.Labelled = theirLabels[ownership.StateLabel] == ownership.StateStale
	delete(theirLabels, ownership.StateLabel)
	t.OtherPolicies, t.OthersMarked = ownership.OtherBindings(object, p.Name)
	if text, found := theirAnnotations[ownership.BindingPrefix+p.Name]; found {
		t.Recorded, t.Unreadable = ownership.ParseBinding(text)
	}
	maps.DeleteFunc(theirAnnotations, func(key, _ string) bool { return strings.HasPrefix(key, ownership.BindingPrefix) })
	if t.Recorded != nil {
		t.Recovery, t.Recorded.Recovery = t.Recorded.Recovery, nil
	}
	// An empty map, rather than none, reads the same before and after our first write.
	object.SetLabels(orEmpty(theirLabels))
	object.SetAnnotations(orEmpty(theirAnnotations))

	namespaces := p.Spec.Target.Namespaces
	if (namespaces == nil || slices.Contains(namespaces, t.Namespace)) && p.selector.Matches(labels.Set(theirLabels)) {
		t.Selected, t.NodeKey, t.Failure = p.evaluate(&expr.Input{Object: object.Object})
	}
	if !t.Selected && t.Recorded == nil {
		return nil
	}
	return t
}

func (p *Policy) evaluate(in *expr.Input) (selected bool, nodeKey string, err error) {
	if p.when != nil {
		if selected, err = p.when.Bool(in); err != nil {
			return true, "", fmt.Errorf("target.when: %w", err)
		} else if !selected {
			return false, "", nil
		}
	}
	if nodeKey, err = p.nodeKey.String(in); err != nil {
		return true, "", fmt.Errorf("%s: %w", p.nodeKeyField(), err)
	}
	if len(nodeKey) > maxNodeKey {
		return true, "", fmt.Errorf("%s: gave %d bytes, which is too long for a node's name", p.nodeKeyField(), len(nodeKey))
	}
	return true, nodeKey, nil
}

func orEmpty(values map[string]string) map[string]string {
	if values == nil {
		return map[string]string{}
	}
	return values
}
