package testenv_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestWritesAreCountedAndSurviveARestart(t *testing.T) {
	c := testenv.Start(t)

	before := c.Requests()
	c.Apply(`{apiVersion: v1, kind: Node, metadata: {name: a}}`)
	c.Kubectl("patch", "node", "a", "--subresource=status", `--patch={"status":{"phase":"Running"}}`)
	counted := c.Requests().Since(before)
	assert.Equal(t, 1, counted.Count("PATCH", "nodes/status"))
	assert.Equal(t, 2, counted.Writes("nodes", "nodes/status"))

	require.NoError(t, c.APIServer.Restart(t.Context()))
	assert.Equal(t, "node/a\n", c.Kubectl("get", "nodes", "--output=name"))
}

func TestStandaloneStopsAtAFailureAndStillCleansUp(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	run := func(ctx context.Context) error {
		var steps []string
		err := testenv.Standalone(ctx, func(t testenv.T) {
			t.Cleanup(func() { steps = append(steps, "first cleanup") })
			t.Cleanup(func() { steps = append(steps, "second cleanup") })
			testenv.Check(t, errors.New("no etcd"))
			steps = append(steps, "after the failure")
		})
		assert.Equal(t, []string{"second cleanup", "first cleanup"}, steps)
		return err
	}
	require.EqualError(t, run(t.Context()), "no etcd")
	require.NoError(t, run(interrupted))
}
