package ask

import (
	"fmt"
	"strings"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// mostSides is how many sides of a split are shown. JSON and YAML have them all.
const mostSides = 6

// drawComparison shows how the groups are split, and then the totals.
func drawComparison(screen *output.Screen, groups []*pb.NodeGroup) {
	var (
		nodes, outliers, split int
		alone                  []string
	)
	for _, group := range groups {
		nodes, outliers = nodes+len(group.GetNodes()), outliers+len(group.GetOutliers())
		if len(group.GetNodes()) == 1 {
			alone = append(alone, group.GetNodes()...)
		}
		if len(group.GetSplits()) > 0 {
			split++
		}
		for _, s := range group.GetSplits() {
			drawSplit(screen, group, s)
			screen.Break()
		}
	}
	totals := fmt.Sprintf("%s among %s in %s", output.Count(outliers, "outlier"), output.Count(nodes, "node"), output.Count(len(groups), "group"))
	if split > 0 {
		totals += fmt.Sprintf(", %d of them split", split)
	}
	screen.Linef(output.Heading, "%s.", totals)
	if len(alone) > 0 {
		screen.Linef(output.Plain, "Alone in a group, with nothing to compare: %s.", output.Some(alone))
	}
}

func drawSplit(screen *output.Screen, group *pb.NodeGroup, split *pb.Split) {
	screen.Linef(output.Heading, "The group %s is split:", groupName(group))
	sides := split.GetSides()
	var rows [][]output.Cell
	for _, side := range sides[:min(len(sides), mostSides)] {
		traits := output.Each(side.GetTraits(), func(t *pb.Trait) string { return propertyName(t.GetProperty()) + " " + t.GetValue() })
		rows = append(rows, output.Cells("  "+output.Count(len(side.GetNodes()), "node"), strings.Join(traits, "; "), output.Some(side.GetNodes())))
	}
	screen.Table(nil, rows)
	if more := len(sides) - mostSides; more > 0 {
		screen.Linef(output.Faint, "  and %s, which -o yaml lists", output.Count(more, "smaller side"))
	}
}
