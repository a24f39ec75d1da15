package testenv_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

func TestWritesAreCountedAndSurviveARestart(t *testing.T) {
	c := clustertest.Start(t)

	before := c.Requests()
	c.Apply(`{apiVersion: v1, kind: Node, metadata: {name: a}}`)
	c.Kubectl("patch", "node", "a", "--subresource=status", `--patch={"status":{"phase":"Running"}}`)
	counted := c.Requests().Since(before)
	assert.Equal(t, 1, counted.Count("PATCH", "nodes/status"))
	assert.Equal(t, 2, counted.Writes("nodes", "nodes/status"))

	require.NoError(t, c.APIServer.Restart(t.Context()))
	assert.Equal(t, "node/a\n", c.Kubectl("get", "nodes", "--output=name"))
}
