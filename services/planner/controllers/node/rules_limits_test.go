package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

func TestAGateThatKeepsMostNewNodesOutIsDegraded(t *testing.T) {
	gate := node.CompileReadinessRule(&v1alpha1.ReadinessRule{}, nil)
	_, reached := limitReached(gate, Totals{Counts: Counts{Selected: 30, Closed: 30, Stalled: 15}})
	require.False(t, reached, "the rest may still be starting")

	condition, _ := limitReached(gate, Totals{Counts: Counts{Selected: 30, Closed: 30, Stalled: 15, Disrupted: 15}})
	require.True(t, condition.True)
	require.Equal(t, node.ReasonMaxUnavailable, condition.Reason)
	require.Contains(t, condition.Message, "30 of 30 nodes are closed, which is more than maxUnavailable (50%, at least 3), because 15 new")
}
