package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is where the API server serves the policies.
var GroupVersion = schema.GroupVersion{Group: "nodemuster.io", Version: "v1alpha1"}

// Kind is a kind of policy.
type Kind string

// The kinds of policy.
const (
	KindLabelRule     Kind = "LabelRule"
	KindDevicePool    Kind = "DevicePool"
	KindReadinessRule Kind = "ReadinessRule"
	KindNICPolicy     Kind = "NICPolicy"
	KindCleanupPolicy Kind = "CleanupPolicy"
	KindDeviceNetwork Kind = "DeviceNetwork"
)

// Kinds is the one table of kinds. The scheme, the planner's watches, statuses, previews and listings all come from it.
var Kinds = []KindInfo{
	{Kind: KindLabelRule, Plural: "labelrules", Object: &LabelRule{}, List: &LabelRuleList{}},
	{Kind: KindDevicePool, Plural: "devicepools", Object: &DevicePool{}, List: &DevicePoolList{}},
	{Kind: KindReadinessRule, Plural: "readinessrules", Object: &ReadinessRule{}, List: &ReadinessRuleList{}},
	{Kind: KindNICPolicy, Plural: "nicpolicies", Object: &NICPolicy{}, List: &NICPolicyList{}},
	{Kind: KindCleanupPolicy, Plural: "cleanuppolicies", Object: &CleanupPolicy{}, List: &CleanupPolicyList{}},
	{Kind: KindDeviceNetwork, Plural: "devicenetworks", Object: &DeviceNetwork{}, List: &DeviceNetworkList{}, Namespaced: true},
}

// KindInfo is one row of Kinds.
//
// +kubebuilder:object:generate=false
type KindInfo struct {
	Kind       Kind
	Plural     string
	Namespaced bool
	// Object and List are empty values of the kind's Go types. They must not be changed.
	Object, List runtime.Object
}

// Policy is a policy of any kind.
//
// +kubebuilder:object:generate=false
type Policy interface {
	runtime.Object
	metav1.Object
}

// Info returns the kind's row of Kinds, or the zero KindInfo if the kind is not one of ours.
func (k Kind) Info() KindInfo {
	if i := slices.IndexFunc(Kinds, func(info KindInfo) bool { return info.Kind == k }); i >= 0 {
		return Kinds[i]
	}
	return KindInfo{}
}

// Known reports whether k is one of ours.
func (k Kind) Known() bool { return k.Info().Plural != "" }

// Resource names the kind's collection in the API server.
func (k Kind) Resource() schema.GroupVersionResource {
	return GroupVersion.WithResource(k.Info().Plural)
}

// New returns an empty policy of a known kind.
func (k Kind) New() Policy { return k.Info().Object.DeepCopyObject().(Policy) }

// AddToScheme registers every kind of policy, and its list.
func AddToScheme(scheme *runtime.Scheme) error {
	for _, info := range Kinds {
		scheme.AddKnownTypes(GroupVersion, info.Object, info.List)
	}
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
