package budget

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// fingerprint stands for the nodes of a hold, in a size that does not grow with the fleet. It lets an approval cover the
// nodes that the operator was shown, although others have come due or recovered since.
type fingerprint struct {
	// lastDue is when the last of the nodes came due.
	lastDue time.Time
	// names is the exclusive or of a hash of each node's name.
	names uint64
}

const fingerprintFormat = "%x.%x"

// toggle adds a node that is not in the set, and removes one that is.
func (f *fingerprint) toggle(node string) {
	sum := sha256.Sum256([]byte(node))
	f.names ^= binary.BigEndian.Uint64(sum[:])
}

func (f *fingerprint) String() string {
	return fmt.Sprintf(fingerprintFormat, f.lastDue.UnixNano(), f.names)
}

// parseFingerprint returns the zero fingerprint, which covers no node, if the text is not one.
func parseFingerprint(text string) fingerprint {
	var nanoseconds int64
	var names uint64
	if _, err := fmt.Sscanf(text, fingerprintFormat, &nanoseconds, &names); err != nil {
		return fingerprint{}
	}
	return fingerprint{time.Unix(0, nanoseconds), names}
}

// approve releases the waiting nodes that an approval covers, and returns how many those are.
//
// It covers them all if they are exactly the nodes that were shown. Otherwise it covers those that were already due then.
// A planner that has started since cannot tell which those are, so it releases none, and the operator must look again.
func (b *Budget) approve(a *removalAccount, approval v1alpha1.Hold) int {
	shown := parseFingerprint(approval.Fingerprint)
	var covered []string
	for node, r := range a.nodes {
		if r.waiting() && (shown.names == a.waitingSet.names || !r.dueSince.After(shown.lastDue)) {
			covered = append(covered, node)
		}
	}
	// More than were shown means that this replica's clock is behind that of the leader who wrote the status.
	if len(covered) > int(approval.Nodes) {
		return 0
	}
	for _, node := range covered {
		r := a.nodes[node]
		r.approved, r.justApproved = true, true
		b.setRemoval(a, node, r)
		b.requeue(node)
	}
	return len(covered)
}
