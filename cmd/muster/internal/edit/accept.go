package edit

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/complete"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// AcceptCommand returns `muster accept`.
func AcceptCommand(caller *connect.Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "accept (NODE... | --selector SELECTOR | --all)",
		Short: "Accept a node's hardware as it is now",
		Long: `Accept a node's hardware as it is now.

Run this after taking a device out on purpose, or after repairing one. Devices that have gone stop
being "missing". Faults from the kernel's log and from counters end, until they happen again. A gate
whose recovery is Manual opens, if the node passes it.

A fault that the probe still sees stays, such as a device that does not respond.`,
		Example: `  muster accept gpu-17
  muster accept -l topology.kubernetes.io/zone=a`,
	}
	c, flags := newCluster(command, caller), command.Flags()
	command.ValidArgsFunction = complete.From(c.completeNode)
	selector := flags.StringP("selector", "l", "", "accept the nodes that match a label selector")
	all := flags.Bool("all", false, "accept every node")
	command.Args = func(_ *cobra.Command, args []string) error {
		ways := 0
		for _, given := range []bool{len(args) > 0, flags.Changed("selector"), *all} {
			if given {
				ways++
			}
		}
		switch {
		case ways != 1:
			return errors.New("name nodes, pass --selector or pass --all, and only one of these")
		case flags.Changed("selector") && strings.TrimSpace(*selector) == "": // An unset shell variable must not accept every node.
			return errors.New("--selector is empty; pass --all to accept every node")
		default:
			return nil
		}
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		names := nodeNames(args)
		if len(names) == 0 {
			if err := c.eachNodesMetadata(command.Context(), *selector, func(node *corev1.Node) { names = append(names, node.Name) }); err != nil {
				return err
			}
		}
		if len(names) == 0 {
			return errors.New("no node matches")
		}
		now := time.Now().UTC().Format(time.RFC3339Nano)
		return c.annotate(command, names, ownership.AcceptedAnnotation, &now, effect{
			usual:     "accepted; its baseline starts again from the hardware that it has now",
			ifDamaged: "the request is noted, but the node's record is damaged, so no baseline is stored and no gate opens " + untilRepaired,
			corrected: afterLastAcceptance,
		})
	}
	return command
}

// afterLastAcceptance returns a later time if the one just written is not after the last, as when someone's clock was
// ahead. The planner would take it for a value that a restore has put back.
func afterLastAcceptance(node *corev1.Node) *string {
	record, _ := recordOf(node)
	if ownership.Acceptance(node.Annotations[ownership.AcceptedAnnotation]).Follows(record.Accepted) || record.Accepted.Time().IsZero() {
		return nil
	}
	return new(record.Accepted.Time().Add(time.Nanosecond).Format(time.RFC3339Nano))
}
