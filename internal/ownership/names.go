package ownership

import "strings"

// TaintID is what identifies a taint: "key:effect".
func TaintID(key, effect string) string { return key + ":" + effect }

// SplitTaintID is the reverse of TaintID.
func SplitTaintID(id string) (key, effect string) {
	key, effect, _ = strings.Cut(id, ":")
	return key, effect
}

// Provider names the cloud in a Node's provider id, such as aws. It is empty when there is none.
func Provider(providerID string) string {
	if strings.HasPrefix(providerID, "ocid1.") {
		return "oci"
	}
	if scheme, _, found := strings.Cut(providerID, "://"); found {
		return scheme
	}
	return ""
}
