// Package sriov tests NICPolicies that create virtual functions, with the real programs on a real API server. Each node
// has a synthetic sysfs tree in which a fake kernel acts on the provisioner's writes.
package sriov
