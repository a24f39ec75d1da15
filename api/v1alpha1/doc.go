// Package v1alpha1 holds the Go types of nodemuster's policies. AddToScheme makes them usable with a typed client.
//
// +groupName=nodemuster.io
// +kubebuilder:object:generate=true
package v1alpha1
