package cleanup

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// approval is an operator's statement that some missing nodes are gone for good. The zero value covers no node.
//
// A hold's ID says what an approval of it covers: when the last of its nodes went, and which version of the policy held
// them. The targets' records say when each node went. So every replica, and every later planner, reaches the same answer
// from the annotation alone, and an old annotation that is applied again cannot cover a newer loss.
type approval struct {
	// lastLoss is when the last of the approved nodes went, and nodes is how many the operator was shown.
	lastLoss time.Time
	nodes    int
}

const holdIDBase = 36

// versionOf identifies a policy's spec. It changes with an edit, and when the policy is created again or restored.
func versionOf(source *v1alpha1.CleanupPolicy) string {
	return ownership.Digest(fmt.Sprint(source.UID, "/", source.Generation))
}

func approvalOf(source *v1alpha1.CleanupPolicy) approval {
	hold := v1alpha1.ApprovedHold(source.Annotations)
	stamp, version, _ := strings.Cut(hold.ID, "-")
	nanoseconds, err := strconv.ParseInt(stamp, holdIDBase, 64)
	if err != nil || version != versionOf(source) {
		return approval{}
	}
	return approval{lastLoss: time.Unix(0, nanoseconds), nodes: int(hold.Nodes)}
}

func (a approval) covers(lostAt time.Time) bool { return !lostAt.IsZero() && !lostAt.After(a.lastLoss) }

// LostAt returns when a target's node went, as far as an approval is concerned, or the zero time if it is not missing.
//
// An object that was already being deleted when its node went never gets a mark, so each planner would give it another
// time. The time of its deletion stands in, because that is the same after a restart.
func (p *Policy) LostAt(t *Target, d Decision) time.Time {
	switch {
	case !d.Missing || d.State == Ignored:
		return time.Time{}
	case t.Deleting && !t.Recorded.IsStaleFor(p.UID):
		return t.DeletedAt
	default:
		return d.Binding.Stale.Since
	}
}

// approvedNodes counts the missing nodes that no longer count toward maxMissingNodes.
func (p *Policy) approvedNodes(totals *Totals) int {
	return min(len(totals.missing)-len(totals.unapproved), p.approval.nodes)
}

// Hold returns the hold to report while Holds is true, given the latest LostAt of the policy's targets. A dry run has
// none, because it deletes nothing and enforcing it is an edit.
func (p *Policy) Hold(totals *Totals, lastLoss time.Time) *v1alpha1.Hold {
	if p.Spec.DryRun {
		return nil
	}
	return &v1alpha1.Hold{
		ID:    strconv.FormatInt(lastLoss.UnixNano(), holdIDBase) + "-" + p.version,
		Nodes: int32(len(totals.missing)), //nolint:gosec // No cluster has two billion nodes.
	}
}
