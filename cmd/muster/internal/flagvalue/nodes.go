package flagvalue

import "github.com/spf13/cobra"

// NodeFilter gives a command that asks the planner its -l and --where.
func NodeFilter(command *cobra.Command, selector, where *string) {
	command.Flags().StringVarP(selector, "selector", "l", "", "consider only the nodes that match a label `selector`")
	command.Flags().StringVar(where, "where", "", "consider only the nodes on which a CEL `expression` is true, such as 'size(gpus) == 8'")
}
