package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

// valuesShown is the most values of one key that get a line each. Beyond that they share one line, because a value such
// as a list of MAC addresses differs on every node.
const valuesShown = 4

// line is one line of the diff, with a line of detail under it.
type line struct {
	output.Cell

	detail string
}

// diff holds the lines to show, by the name of the policy that causes them.
type diff map[string][]line

func (d diff) add(policy string, style output.Style, text, detail string) {
	d[policy] = append(d[policy], line{output.Cell{Text: text, Style: style}, detail})
}

func (r *report) draw(screen *output.Screen) {
	lines := diff{}
	lines.addNodes(r.plan.GetNodes())
	lines.addCleanup(r.plan.GetCleanup())
	lines.addNetworks(r.plan.GetNetworks())
	for _, policy := range slices.Sorted(maps.Keys(lines)) {
		screen.Break()
		screen.Linef(output.Heading, "%s", policy)
		for _, l := range lines[policy] {
			screen.Linef(l.Style, "  %s", l.Text)
			if l.detail != "" {
				screen.Linef(output.Faint, "      %s", l.detail)
			}
		}
	}

	if len(r.shutOut) > 0 {
		screen.Break()
		screen.Linef(output.Warning, "Warning: these DaemonSets do not tolerate a new taint. A gate that waits for one of them never opens.")
	}
	for _, set := range r.shutOut {
		where := output.Count(len(set.Nodes), "node")
		if set.Later {
			where = "nodes that join or fail later"
		}
		screen.Linef(output.Plain, "  %s would be shut out of %s by %s", set.DaemonSet, where, set.Taint)
	}

	screen.Break()
	screen.Linef(output.Heading, "%s", r.summary())
	if unknown := r.plan.GetNodes().GetUnknown(); len(unknown) > 0 {
		screen.Linef(output.Warning, "Hardware is unknown on %s, where more may change: %s.", output.Count(len(unknown), "node"), output.Some(unknown))
	}
	if reason := r.plan.GetNodes().GetUnknownReason(); reason != "" {
		screen.Linef(output.Plain, "  %s", reason)
	}
	for _, note := range r.notes {
		screen.Linef(output.Plain, "%s", note)
	}
}

func (r *report) summary() string {
	nodes := r.plan.GetNodes()
	total := r.count()
	if total.Changes == 0 {
		if slices.ContainsFunc(nodes.GetProblems(), func(p *pb.NodeProblem) bool { return p.GetReason() == node.ReasonMaxUnavailable }) {
			return "Nothing would change until maxUnavailable has a free slot."
		}
		return fmt.Sprintf("No changes on %s.", output.Count(nodes.GetTotal(), "node"))
	}
	var where []string
	if nodes.GetChanging() > 0 {
		where = append(where, fmt.Sprintf("%d of %s", nodes.GetChanging(), output.Count(nodes.GetTotal(), "node")))
	}
	cleaned := sets.New[string]()
	for _, change := range r.plan.GetCleanup().GetChanges() {
		cleaned.Insert(kindAndName(change.GetObject()))
	}
	if len(cleaned) > 0 {
		where = append(where, output.Count(len(cleaned), "object")+" under cleanup")
	}
	if count := len(r.plan.GetNetworks().GetChanges()); count > 0 {
		where = append(where, output.Count(count, "attachment"))
	}
	summary := fmt.Sprintf("Plan: %s, with %s.", output.Count(total.Changes, "change"), output.Count(total.Removals, "removal"))
	if total.Held > 0 {
		summary += fmt.Sprintf(" maxRemovals would hold %s.", output.Count(total.Held, "change"))
	}
	if len(where) > 0 {
		summary += fmt.Sprintf(" It touches %s.", strings.Join(where, ", "))
	}
	return summary
}

func (d diff) addNodes(plan *pb.NodePlan) {
	d.addChanges(plan.GetChanges(), "")
	d.addChanges(plan.GetHeld(), ", held")
	for _, problem := range plan.GetProblems() {
		what, detail := "fails ("+problem.GetReason()+")", withReason(problem.GetNodes(), problem.GetMessage())
		switch problem.GetReason() {
		case node.ReasonMaxUnavailable:
			what = "held back by maxUnavailable"
		case string(sriov.InUse):
			what = "held back by functions in use"
		case node.ReasonMaxRemovals: // Its message is about the whole rule, and not about the first node.
			what, detail = "held back by maxRemovals", problem.GetMessage()
		}
		d.add(problem.GetRule(), output.Warning, output.Count(len(problem.GetNodes()), "node")+": ! "+what, detail)
	}
}

// addChanges adds a line for each change, and ends it with the suffix.
func (d diff) addChanges(changes []*pb.NodeChange, suffix string) {
	type subject struct{ rule, change string }
	for _, groups := range output.GroupBy(changes, func(group *pb.NodeChange) subject {
		sign, _ := output.Sign(group.GetChange())
		return subject{group.GetChange().GetRule(), sign + output.Key(group.GetChange().GetField(), group.GetChange().GetKey())}
	}) {
		if len(groups) > valuesShown {
			d.addManyValues(groups, suffix)
			continue
		}
		for _, group := range groups {
			change, cell := group.GetChange(), output.Change(group.GetChange())
			detail := output.Some(group.GetNodes())
			// The reason is shown only for removals and taints. For any other change it is just that the rule applies.
			if change.To == nil || change.GetField() == pb.Field_FIELD_TAINT {
				detail = withReason(group.GetNodes(), strings.TrimPrefix(change.GetReason(), "closed: "))
			}
			d.add(change.GetRule(), cell.Style, output.Count(len(group.GetNodes()), "node")+": "+cell.Text+suffix, detail)
		}
	}
}

func (d diff) addManyValues(groups []*pb.NodeChange, suffix string) {
	var nodes []string
	for _, group := range groups {
		nodes = append(nodes, group.GetNodes()...)
	}
	slices.Sort(nodes)
	change := groups[0].GetChange()
	sign, style := output.Sign(change)
	d.add(change.GetRule(), style, fmt.Sprintf("%s: %s %s, with %d different values%s",
		output.Count(len(nodes), "node"), sign, output.Key(change.GetField(), change.GetKey()), len(groups), suffix), output.Some(nodes))
}

// withReason lists some names with a reason. The reason is attributed to the first name, because the others' may differ.
func withReason(names []string, reason string) string {
	switch len(names) {
	case 0:
		return reason
	case 1:
		return names[0] + ": " + reason
	default:
		return fmt.Sprintf("%s (%s: %s)", output.Some(names), names[0], reason)
	}
}
