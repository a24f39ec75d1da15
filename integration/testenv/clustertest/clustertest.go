// Package clustertest is package testenv for tests and benchmarks: an error fails the test, what a
// test starts ends with it, and a failed test shows the logs.
package clustertest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// Cluster is a cluster as one test sees it. The embedded Cluster has the forms that return errors.
type Cluster struct {
	*testenv.Cluster

	tb testing.TB
}

// Start starts a cluster for this test alone. That takes seconds, so prefer Use for small tests.
func Start(tb testing.TB, apiServerFlags ...string) *Cluster {
	tb.Helper()
	c, err := testenv.Start(tb.Context(), apiServerFlags...)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, c.Stop()) })
	return Use(tb, c)
}

// Use lends a test a cluster that a parent test or TestMain started. The processes that start on it
// during the test are killed at its end; the objects that it makes stay.
func Use(tb testing.TB, c *testenv.Cluster) *Cluster {
	tb.Helper()
	before := len(c.Processes())
	tb.Cleanup(func() {
		for _, p := range c.Processes()[before:] {
			p.Kill()
			if tb.Failed() {
				tb.Logf("the log of %s ends:\n%s", p.Name, p.Tail(40))
			}
		}
	})
	return &Cluster{Cluster: c, tb: tb}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		return value
	}
}

// Apply is `kubectl apply` on the given YAML.
func (c *Cluster) Apply(manifests string) {
	c.tb.Helper()
	require.NoError(c.tb, c.Cluster.Apply(c.tb.Context(), manifests))
}

// InstallCRDs applies the CRDs in a file or folder, and waits until they are served.
func (c *Cluster) InstallCRDs(path string) {
	c.tb.Helper()
	require.NoError(c.tb, c.Cluster.InstallCRDs(c.tb.Context(), path))
}

// Install installs the chart, after which services start with its TLS, tokens and rights.
func (c *Cluster) Install(helmFlags ...string) {
	c.tb.Helper()
	require.NoError(c.tb, c.Cluster.Install(c.tb.Context(), helmFlags...))
}

// Kubectl returns kubectl's standard output.
func (c *Cluster) Kubectl(args ...string) string {
	c.tb.Helper()
	return must(c.Cluster.Kubectl(c.tb.Context(), args...))(c.tb)
}

// Muster returns bin/muster's standard output.
func (c *Cluster) Muster(args ...string) string {
	c.tb.Helper()
	return must(c.Cluster.Muster(c.tb.Context(), args...))(c.tb)
}

// Run starts a program in the background.
func (c *Cluster) Run(path string, args ...string) *testenv.Process {
	c.tb.Helper()
	return must(c.Cluster.Run(path, args...))(c.tb)
}

// StartExecutor starts an executor, and waits until it is ready.
func (c *Cluster) StartExecutor(flags ...string) *testenv.Service {
	c.tb.Helper()
	return must(c.Cluster.StartExecutor(c.tb.Context(), flags...))(c.tb)
}

// StartPlanner starts a planner, and waits until it listens.
func (c *Cluster) StartPlanner(flags ...string) *testenv.Service {
	c.tb.Helper()
	return must(c.Cluster.StartPlanner(c.tb.Context(), flags...))(c.tb)
}

// StartProbe starts a node's probe, and waits until it listens.
func (c *Cluster) StartProbe(node string, flags ...string) *testenv.Service {
	c.tb.Helper()
	return must(c.Cluster.StartProbe(c.tb.Context(), node, flags...))(c.tb)
}

// StartScheduler starts a real kube-scheduler.
func (c *Cluster) StartScheduler() *testenv.Process {
	c.tb.Helper()
	return must(c.Cluster.StartScheduler())(c.tb)
}

// Requests reads the API server's request counts.
func (c *Cluster) Requests() testenv.Requests {
	c.tb.Helper()
	return must(c.Cluster.Requests(c.tb.Context()))(c.tb)
}

// Dial returns a connection to a service, which ends with the test.
func (c *Cluster) Dial(service *testenv.Service) *grpc.ClientConn {
	c.tb.Helper()
	conn := must(service.Dial())(c.tb)
	c.tb.Cleanup(func() { _ = conn.Close() })
	return conn
}
