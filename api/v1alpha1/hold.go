package v1alpha1

import (
	"strconv"
	"strings"
)

// ApprovedAnnotation is the annotation on a policy with which an operator releases a Hold. Its value is Hold.Approval.
const ApprovedAnnotation = "nodemuster.io/approved"

// Hold says that a limit is holding back a policy's removals or deletions.
type Hold struct {
	// The id distinguishes this hold from any earlier or later one, so that an
	// approval releases only this one.
	ID string `json:"id"`
	// The number of nodes on which changes are held.
	Nodes int32 `json:"nodes"`
	// A digest of which nodes those are, so that an approval releases no others.
	// A CleanupPolicy has none, because its id serves that purpose.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Approval returns the value of ApprovedAnnotation that releases the hold. It has more than the ID, because the nodes of
// a hold can change after an operator has looked at it.
func (h Hold) Approval() string {
	return strings.TrimSuffix(h.ID+"/"+strconv.Itoa(int(h.Nodes))+"/"+h.Fingerprint, "/")
}

// ApprovedHold returns the hold that a policy's annotations approve. It is zero if they approve none.
func ApprovedHold(annotations map[string]string) Hold {
	id, rest, _ := strings.Cut(annotations[ApprovedAnnotation], "/")
	count, fingerprint, _ := strings.Cut(rest, "/")
	nodes, err := strconv.ParseInt(count, 10, 32)
	if err != nil || nodes < 1 {
		return Hold{}
	}
	return Hold{ID: id, Nodes: int32(nodes), Fingerprint: fingerprint}
}
