package edit

import (
	"maps"
	"slices"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
)

type releaseReport struct {
	DryRun bool          `json:"dryRun"`
	Nodes  []*nodeResult `json:"nodes"`
}

// nodeResult is the result of releasing one node.
type nodeResult struct {
	Name    string   `json:"name"`
	Removed []string `json:"removed"`
	// Left are the keys in the record that were left on the node.
	Left []string `json:"left,omitempty"`

	err error
}

func (r *releaseReport) draw(screen *output.Screen) {
	removed, left := map[string]int{}, map[string]int{}
	for _, node := range r.Nodes {
		for _, key := range node.Removed {
			removed[key]++
		}
		for _, key := range node.Left {
			left[key]++
		}
	}
	list := func(counts map[string]int, style output.Style, format string) {
		for _, key := range slices.Sorted(maps.Keys(counts)) {
			screen.Linef(style, format, output.Count(counts[key], "node"), key)
		}
	}
	list(removed, output.Bad, "%s: - %s")
	list(left, output.Plain, "%s:   %s stays")
	screen.Break()
	switch {
	case len(r.Nodes) == 0:
		screen.Linef(output.Plain, "Nothing to release.")
	case r.DryRun:
		screen.Linef(output.Heading, "Would release %s. Nothing was written.", output.Count(len(r.Nodes), "node"))
	default:
		screen.Linef(output.Heading, "Released %s.", output.Count(len(r.Nodes), "node"))
	}
}
