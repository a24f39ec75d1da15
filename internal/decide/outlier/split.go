package outlier

import (
	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// split is a division of a group. Its sides are the usual cohorts of the first property that divided the group so.
type split struct {
	sides  []*cohort
	result *pb.Split
}

// follow returns a vote on each side of the split, if a property divides the group along the same line. That is so when
// one upgrade changes both the kernel and a driver. Up to a tenth of a side may disagree, and those nodes have had half
// of the upgrade.
func (s split) follow(whole vote) (bySide []vote, follows bool) {
	explained, covered := sets.New[string](), 0
	for _, side := range s.sides {
		within := takeVote(whole.property, side.classes)
		bySide = append(bySide, within)
		if len(within.usual) == 0 { // This side lacks such devices.
			continue
		}
		if len(within.usual) > 1 || !isNearlyAll(within.usual[0].size, within.voters) {
			return nil, false
		}
		explained.Insert(within.usual[0].text)
		covered += within.voters
	}
	for _, c := range whole.usual {
		if !explained.Has(c.text) {
			return nil, false
		}
	}
	// A split among a few nodes, such as those with a rare NIC, says nothing about the rest of the group.
	return bySide, isNearlyAll(covered, whole.voters)
}

func isNearlyAll(some, all int) bool { return 10*some >= 9*all }
