// Package query measures PlannerService and muster, with the real binaries and a real API server.
package query

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

// site is the mixed fleet under a planner.
type site struct {
	*clustertest.Cluster

	size    int
	planner *testenv.Service
	client  pb.PlannerServiceClient
}

func newSite(b *testing.B, size int) *site {
	s := &site{Cluster: clustertest.Start(b), size: size}
	mixed.Register(b, s.Client, 0, size)
	s.Apply(`{apiVersion: nodemuster.io/v1alpha1, kind: ReadinessRule, metadata: {name: healthy}, spec: {
  conditions: [{type: ` + mixed.Healthy + `, requiredStatus: "True"}], taint: {key: example.com/unhealthy, effect: NoSchedule}}}`)
	s.planner = s.StartPlanner("--executor="+s.StartExecutor().Address, "--warm-up=10m")
	s.client = pb.NewPlannerServiceClient(s.Dial(s.planner))

	// The probes share one connection, so that 20,000 fit on one machine.
	var probes sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	b.Cleanup(func() { stop(); probes.Wait() })
	conn, hardware := s.Dial(s.planner), mixed.Hardware(b)
	for i := range size {
		feed := report.NewFeed(hardware(i))
		probes.Go(func() {
			report.Stream{Conn: conn, NodeName: mixed.Name(i), Feed: feed, Failed: func(error) {}}.Run(ctx)
		})
	}
	require.NoError(b, s.planner.WaitReady(b.Context()))
	time.Sleep(2 * time.Second)
	return s
}

// twentyRules are twelve label rules, four pools and four gates, all on hardware.
func twentyRules() string {
	var rules strings.Builder
	add := func(count int, kind, spec string) {
		for i := range count {
			fmt.Fprintf(&rules, "---\n{apiVersion: nodemuster.io/v1alpha1, kind: %s, metadata: {name: rule-%d}, spec: {%s}}\n",
				kind, i, strings.ReplaceAll(spec, "#", fmt.Sprint(i)))
		}
	}
	add(12, "LabelRule", `when: 'size(devices) > #', labels: [{key: example.com/gpus-#, valueExpression: 'string(size(gpus))'}]`)
	add(1, "DevicePool", `select: 'has(device.nic)', resourceName: example.com/listed, annotation: example.com/listed`)
	add(3, "DevicePool", `select: 'size(device.nic.rdmaPorts) > 0', count: 8, resourceName: example.com/nics-#`)
	add(4, "ReadinessRule", `checks: [{name: all, expression: 'size(missing) == 0'}], taint: {key: example.com/gate-#, effect: NoExecute}`)
	return strings.Replace(rules.String(), "DevicePool, metadata: {name: rule-0}", "DevicePool, metadata: {name: listed}", 1)
}
