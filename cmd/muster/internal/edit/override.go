package edit

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/complete"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/flagvalue"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// gatePrefix may come before the name of the rule, as it does in `muster explain`.
const gatePrefix = string(v1alpha1.KindReadinessRule) + "/"

type overrideOptions struct {
	open, closed, clear bool
	length              time.Duration
	reason              string
}

// OverrideCommand returns `muster override`.
func OverrideCommand(caller *connect.Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "override NODE RULE",
		Short: "Force a gate open or closed on one node, for a time",
		Example: `  # Let pods on while a failing check is looked into.
  muster override gpu-17 all-devices --for 2h --reason "spare port is unplugged"

  # Keep pods off, whatever the checks say.
  muster override gpu-17 all-devices --closed --for 30m --reason "firmware update"

  # Hand the gate back to its rule.
  muster override gpu-17 all-devices --clear`,
		Args: cobra.ExactArgs(2),
	}
	var o overrideOptions
	c, flags := newCluster(command, caller), command.Flags()
	command.ValidArgsFunction = complete.Positions(c.completeNode, c.completeGate)
	flags.BoolVar(&o.open, "open", false, "force the gate open, which is the default")
	flags.BoolVar(&o.closed, "closed", false, "force the gate closed")
	flags.BoolVar(&o.clear, "clear", false, "remove the override")
	flagvalue.Duration(flags, &o.length, "for", 0, "how long the override lasts, such as 90m or 30d")
	flags.StringVar(&o.reason, "reason", "", "why, for whoever looks at the node next")
	command.MarkFlagsMutuallyExclusive("open", "closed", "clear")
	command.MarkFlagsMutuallyExclusive("clear", "for")
	command.RunE = func(command *cobra.Command, args []string) error {
		nodes, rule := nodeNames(args[:1]), strings.TrimPrefix(args[1], gatePrefix)
		if o.clear {
			return c.clearOverride(command, nodes[0], rule)
		}
		override, err := o.override(time.Now())
		if err != nil {
			return err
		}
		if err := c.checkOverride(command.Context(), nodes[0], rule, override.State); err != nil {
			return err
		}
		text, err := json.Marshal(override)
		if err != nil {
			return err
		}
		forced := fmt.Sprintf("%s is forced %s until %s", rule, override.State, override.Until.Format(time.RFC3339))
		return c.annotate(command, nodes, ownership.OverridePrefix+rule, new(string(text)), overrideEffect(forced))
	}
	return command
}

func overrideEffect(usual string) effect {
	return effect{usual, usual + "; the node's record is damaged, so no taint is lifted " + untilRepaired, nil}
}

func (o overrideOptions) override(now time.Time) (ownership.Override, error) {
	// The time is in whole seconds, rounded up so that an override is never shorter than asked.
	until := now.Add(o.length + time.Second - 1).UTC().Truncate(time.Second)
	override := ownership.Override{State: ownership.GateOpen, Until: until, Reason: o.reason}
	if o.closed {
		override.State = ownership.GateClosed
	}
	if o.length <= 0 {
		return override, errors.New("an override must end: pass --for, such as --for 2h")
	}
	if err := override.Validate(); err != nil {
		return override, fmt.Errorf("--%w", err)
	}
	return override, nil
}

// clearOverride removes an override. It checks that the rule exists only if the node has no such override, because an
// override may outlive its rule.
func (c *cluster) clearOverride(command *cobra.Command, name, rule string) error {
	node, err := c.client.Nodes().Get(command.Context(), name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	key := ownership.OverridePrefix + rule
	if !metav1.HasAnnotation(node.ObjectMeta, key) {
		if _, err := c.findGate(command.Context(), rule); err != nil {
			return err
		}
	}
	return c.annotate(command, []string{name}, key, nil, overrideEffect(rule+" is no longer overridden"))
}
