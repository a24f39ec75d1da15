package ask

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/complete"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// ExplainCommand returns `muster explain`.
func ExplainCommand(planner *remote.Planner) *cobra.Command {
	command := &cobra.Command{
		Use:     "explain NODE",
		Short:   "Say why a node is tainted, labelled or waiting",
		Example: "  muster explain gpu-17",
		Args:    cobra.ExactArgs(1),
	}
	format := output.AddFlag(command)
	command.ValidArgsFunction = complete.Positions(planner.CompleteNode)
	command.RunE = func(command *cobra.Command, args []string) error {
		node, err := planner.Node(command.Context(), args[0])
		if err != nil {
			return err
		}
		return format.Print(command.OutOrStdout(), node, func(screen *output.Screen) { explanation{screen, node, time.Now()}.draw() })
	}
	return command
}

// explanation draws the output of `muster explain`: a summary first, and then the details behind it.
type explanation struct {
	*output.Screen
	*pb.GetNodeResponse

	now time.Time
}

func (e explanation) draw() {
	e.drawSummary()
	e.drawHardware()
	e.drawRules()
	e.drawChanges("Waiting to be written", e.GetPending())
	e.drawChanges("Held back by maxUnavailable", e.GetHeld())
	e.drawChanges("Held back by maxRemovals", e.GetHeldRemovals())
	e.drawOtherTaints()
	e.drawAdvice()
	e.drawHistory()
}

func isGate(verdict *pb.Verdict) bool {
	return ownership.KindOf(verdict.GetRule()) == v1alpha1.KindReadinessRule
}

// closedGates returns the gates that have their taint on the node, or are about to add it.
func (e explanation) closedGates() []*pb.Verdict {
	return slices.DeleteFunc(slices.Clone(e.GetVerdicts()), func(verdict *pb.Verdict) bool {
		hasTaint := slices.ContainsFunc(verdict.GetOwns(), func(fact *pb.Fact) bool { return fact.GetField() == pb.Field_FIELD_TAINT })
		return !isGate(verdict) || !hasTaint && (verdict.GetDryRun() || !strings.HasPrefix(verdict.GetMessage(), "closed"))
	})
}

func (e explanation) drawSummary() {
	node, name := e.GetNode(), e.GetNode().GetName()
	switch {
	case node.GetGated():
		e.Linef(output.Bad, "%s is gated.", name)
	case node.GetHeld():
		e.Linef(output.Bad, "%s fails a gate, and is held open because maxUnavailable is used up.", name)
	case node.GetUnknown() != "":
		e.Linef(output.Warning, "%s is not gated, and its hardware is not known.", name)
	case stateCell(node).Style != output.Good || slices.ContainsFunc(node.GetFaults(), fault.IsSerious):
		e.Linef(output.Warning, "%s is not gated.", name)
	default:
		e.Linef(output.Good, "%s is not gated.", name)
	}
	for _, gate := range e.closedGates() {
		reason := strings.TrimPrefix(gate.GetMessage(), "closed: ")
		if gate.GetClosedSince() == nil {
			e.Linef(output.Plain, "%s is closing: %s.", gate.GetRule(), reason)
			continue
		}
		age := duration.HumanDuration(max(0, e.now.Sub(gate.GetClosedSince().AsTime())))
		e.Linef(output.Plain, "%s closed %s ago: %s.", gate.GetRule(), age, gate.GetClosedBecause())
		if reason != gate.GetClosedBecause() && reason != "" {
			e.Linef(output.Plain, "Now: %s.", reason)
		}
	}
	for _, verdict := range e.GetVerdicts() {
		if !isGate(verdict) && verdict.GetClosedSince() != nil {
			e.Linef(output.Plain, "%s is %s.", verdict.GetRule(), verdict.GetClosedBecause())
		}
	}
	if node.GetGated() && node.GetHeld() {
		for _, change := range e.GetHeld() {
			e.Linef(output.Bad, "%s would add the %s, but its maxUnavailable is used up.", change.GetRule(), output.Fact(change.GetField(), change.GetKey(), change.GetTo()))
		}
	}
	for _, rule := range node.GetRemovalsHeld() {
		e.Linef(output.Bad, "The removals of %s are held, because more nodes are due one than maxRemovals allows.", rule)
	}
	if node.GetRecordError() != "" {
		e.Linef(output.Bad, "Its record is damaged: %s.", node.GetRecordError())
	} else if failing := e.count(pb.Verdict_STATE_FAILED); failing > 0 {
		e.Linef(output.Bad, "It has %s; see below.", output.Count(failing, "failing rule"))
	}
	if node.GetLastError() != "" {
		e.Linef(output.Bad, "Its last patch failed: %s", node.GetLastError())
	}
	if node.GetNotReady() {
		e.Linef(output.Bad, "Kubernetes says that it is NotReady.")
	}
	if node.GetDisruption() != "" {
		e.Linef(output.Warning, "It is being disrupted: %s.", node.GetDisruption())
	}
	if node.GetKubernetes().GetUnschedulable() {
		e.Linef(output.Warning, "Someone has cordoned it.")
	}
}

func (e explanation) count(state pb.Verdict_State) (count int) {
	for _, verdict := range e.GetVerdicts() {
		if verdict.GetState() == state {
			count++
		}
	}
	return count
}

func (e explanation) section(title string) {
	e.Break()
	e.Linef(output.Heading, "%s", title)
}

var stateStyles = map[pb.Verdict_State]output.Style{
	pb.Verdict_STATE_UNKNOWN: output.Warning,
	pb.Verdict_STATE_PENDING: output.Warning,
	pb.Verdict_STATE_HELD:    output.Bad,
	pb.Verdict_STATE_FAILED:  output.Bad,
}

func (e explanation) drawRules() {
	e.section("Rules")
	if len(e.GetVerdicts()) == 0 {
		e.Linef(output.Plain, "  No rule selects this node.")
	}
	for _, verdict := range e.GetVerdicts() {
		var notes []string
		if verdict.GetDryRun() {
			notes = append(notes, "dry run")
		}
		if verdict.GetState() != pb.Verdict_STATE_CONVERGED {
			notes = append(notes, strings.ToLower(strings.TrimPrefix(verdict.GetState().String(), "STATE_")))
		}
		title := verdict.GetRule()
		if len(notes) > 0 {
			title += " (" + strings.Join(notes, ", ") + ")"
		}
		message := verdict.GetMessage()
		if damage := e.GetNode().GetRecordError(); damage != "" {
			message = strings.Replace(message, damage, "the record is damaged", 1) // The summary has the details.
		}
		e.Linef(stateStyles[verdict.GetState()], "  %s: %s", title, message)
		for _, fact := range verdict.GetOwns() {
			e.Linef(output.Faint, "    %s", output.Fact(fact.GetField(), fact.GetKey(), fact.GetValue()))
		}
	}
}

func (e explanation) drawChanges(title string, changes []*pb.Change) {
	if len(changes) > 0 {
		e.section(title)
	}
	for _, change := range changes {
		line := output.Change(change)
		e.Linef(line.Style, "  %s, for %s", line.Text, change.GetRule())
	}
}

// drawOtherTaints lists the taints that nodemuster did not set, because one of them may be what keeps pods off the node.
func (e explanation) drawOtherTaints() {
	ours := map[ownership.Key]bool{}
	for _, verdict := range e.GetVerdicts() {
		for _, fact := range verdict.GetOwns() {
			ours[ownership.Key{Field: fact.GetField(), Name: fact.GetKey()}] = true
		}
	}
	for _, change := range e.GetPending() {
		ours[ownership.Key{Field: change.GetField(), Name: change.GetKey()}] = true
	}
	title, titled := "Set by others", false
	if e.GetNode().GetRecordError() != "" {
		title = "Taints whose owner is not known without the record"
	}
	for _, taint := range e.GetNode().GetKubernetes().GetTaints() {
		id := ownership.TaintID(taint.GetKey(), taint.GetEffect())
		if ours[ownership.Key{Field: pb.Field_FIELD_TAINT, Name: id}] {
			continue
		}
		if !titled {
			titled = true
			e.section(title)
		}
		e.Linef(output.Plain, "  %s", output.Fact(pb.Field_FIELD_TAINT, id, taint.GetValue()))
	}
}

func (e explanation) drawAdvice() {
	var rows [][]output.Cell
	name := e.GetNode().GetName()
	if e.GetNode().GetRecordError() != "" {
		rows = append(rows, output.Cells("  If the record cannot be restored:", "kubectl annotate node "+name+" "+ownership.RecordAnnotation+"-"))
	}
	for _, rule := range e.GetNode().GetRemovalsHeld() {
		rows = append(rows, output.Cells("  If the removals are meant, on every held node:", "muster approve "+rule))
	}
	if len(e.GetNode().GetRemovalsHeld()) > 0 {
		rows = append(rows, output.Cells("  If they are a mistake:", "correct or restore the rule, or roll the probes back"))
	}
	if slices.ContainsFunc(e.GetNode().GetMissing(), hasVanished) {
		rows = append(rows, output.Cells("  If the hardware was taken out on purpose:", "muster accept "+name))
	}
	outlastsItsCause := func(f *pb.Fault) bool { return fault.IsSerious(f) && (f.Sequence != nil || f.GetUntil() != nil) }
	if slices.ContainsFunc(e.GetNode().GetFaults(), outlastsItsCause) {
		rows = append(rows, output.Cells("  Once the fault is repaired:", "reboot the node, or muster accept "+name))
	}
	awaitsAcceptance := func(gate *pb.Verdict) bool { return strings.Contains(gate.GetMessage(), "`muster accept`") }
	if len(e.GetNode().GetMissing()) == 0 && slices.ContainsFunc(e.closedGates(), awaitsAcceptance) {
		rows = append(rows, output.Cells("  If the node is fit for work:", "muster accept "+name))
	}
	for _, gate := range e.closedGates() {
		// A gate whose removals are held is absent or no longer selects the node, so it reads no override.
		if !gate.GetDryRun() && gate.GetState() != pb.Verdict_STATE_FAILED && !slices.Contains(e.GetNode().GetRemovalsHeld(), gate.GetRule()) {
			_, rule, _ := strings.Cut(gate.GetRule(), "/")
			rows = append(rows, output.Cells("  To open the gate for a while:", fmt.Sprintf("muster override %s %s --for 1h --reason ...", name, rule)))
		}
	}
	if len(rows) > 0 {
		e.section("What you can do")
		e.Table(nil, rows)
	}
}
