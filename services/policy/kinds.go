// Package policy holds the Go types of nodemuster's custom resources, and the
// keys that they may and may not name.
//
// +groupName=nodemuster.io
// +versionName=v1alpha1
package policy

import (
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
	KindCleanupPolicy Kind = "CleanupPolicy"
	KindDeviceNetwork Kind = "DeviceNetwork"
)

var plurals = map[Kind]string{
	KindLabelRule:     "labelrules",
	KindDevicePool:    "devicepools",
	KindReadinessRule: "readinessrules",
	KindCleanupPolicy: "cleanuppolicies",
	KindDeviceNetwork: "devicenetworks",
}

// Known reports whether k is one of ours.
func (k Kind) Known() bool { return plurals[k] != "" }

// Resource names the kind's collection in the API server.
func (k Kind) Resource() schema.GroupVersionResource { return GroupVersion.WithResource(plurals[k]) }
