// Package complete has what the commands' shell completions share.
package complete

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// timeout is how long a completion waits for the planner or the API server.
const timeout = 3 * time.Second

// Source lists what an argument could be, given the arguments before it and what has been typed of it. A shell has
// nowhere to show an error, so a Source that fails returns what it has.
type Source func(ctx context.Context, args []string, typed string) []string

// From offers the names that start with what has been typed, and are not among the arguments yet. It never offers files.
func From(source Source) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), timeout)
		defer cancel()
		names := slices.DeleteFunc(source(ctx, args, typed), func(name string) bool { return !strings.HasPrefix(name, typed) || slices.Contains(args, name) })
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// Positions is From for a command with a fixed number of arguments, each of which has its own Source.
func Positions(sources ...Source) cobra.CompletionFunc {
	return From(func(ctx context.Context, args []string, typed string) []string {
		if len(args) >= len(sources) {
			return nil
		}
		return sources[len(args)](ctx, args, typed)
	})
}
