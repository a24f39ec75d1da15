package edit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/complete"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// approver is `muster approve` with its flags and the policy that it names.
type approver struct {
	*cluster

	command *cobra.Command
	yes     bool
	kind    v1alpha1.Kind
	name    string
}

// ApproveCommand returns `muster approve`.
func ApproveCommand(caller *connect.Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "approve KIND/NAME",
		Short: "Release the removals or deletions that a policy's limit is holding",
		Long: `Release the removals that a rule's maxRemovals is holding, or the deletions that a
CleanupPolicy's maxMissingNodes is holding.

It shows what is held and, on a terminal, asks before it writes. The approval covers what was
shown, and no later edit or fault. For a rule that no longer exists, it lets the rule's keys go
from the nodes that still carry them.`,
		Example: `  muster approve LabelRule/gpus
  muster approve cleanuppolicy/local-volumes --yes`,
		Args: cobra.ExactArgs(1),
	}
	a := &approver{cluster: newCluster(command, caller), command: command}
	command.ValidArgsFunction = complete.Positions(a.completePolicy)
	command.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask first")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if a.kind, a.name, err = parsePolicyName(args[0]); err != nil {
			return err
		}
		policy, err := a.awaitStatus(command.Context())
		switch {
		case apierrors.IsNotFound(err):
			return a.approveAbsent(command.Context())
		case err != nil:
			return err
		default:
			return a.approveHold(command.Context(), policy)
		}
	}
	return command
}

// parsePolicyName reads KIND/NAME.
func parsePolicyName(text string) (v1alpha1.Kind, string, error) {
	typed, name, _ := strings.Cut(text, "/")
	if name == "" || strings.Contains(name, "/") {
		return "", "", fmt.Errorf("%q is not KIND/NAME, such as LabelRule/gpus", text)
	}
	kind, err := parseKind(typed)
	return kind, name, err
}

// parseKind reads a kind that can be approved. As in kubectl, it may be in any case, plural, or followed by its API group.
func parseKind(typed string) (v1alpha1.Kind, error) {
	resource, group, _ := strings.Cut(strings.ToLower(typed), ".")
	ours := slices.Contains([]string{"", v1alpha1.GroupVersion.Group, v1alpha1.GroupVersion.Version + "." + v1alpha1.GroupVersion.Group}, group)
	var kinds []string
	for _, info := range approvableKinds() {
		if ours && (resource == info.Plural || strings.EqualFold(resource, string(info.Kind))) {
			return info.Kind, nil
		}
		kinds = append(kinds, string(info.Kind))
	}
	return "", fmt.Errorf("%q is not a kind that can be approved; those are %s", typed, strings.Join(kinds, ", "))
}

// approvableKinds leaves out DeviceNetwork, which has no limit, so that nothing of it is ever held.
func approvableKinds() []v1alpha1.KindInfo {
	return slices.DeleteFunc(slices.Clone(v1alpha1.Kinds), func(info v1alpha1.KindInfo) bool { return info.Kind == v1alpha1.KindDeviceNetwork })
}

func (a *approver) id() string { return ownership.RuleID(a.kind, a.name) }

func (a *approver) show(draw func(*output.Screen)) error {
	return output.Draw(a.command.OutOrStdout(), draw)
}

func (a *approver) sayf(format string, args ...any) error {
	return a.show(func(screen *output.Screen) { screen.Linef(output.Plain, format, args...) })
}

// confirm shows what would be released. On a terminal it then asks, and returns an error unless the answer is yes.
func (a *approver) confirm(ctx context.Context, draw func(*output.Screen)) error {
	if err := a.show(func(screen *output.Screen) { draw(screen); screen.Break() }); err != nil {
		return err
	}
	if a.yes || !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	fmt.Fprint(a.command.ErrOrStderr(), "Approve? [y/N] ")
	// Ctrl-C cancels the context and does not interrupt a read, so the read has its own goroutine.
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of the input counts as no.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("not approved; nothing was written")
}
