// Package query measures PlannerService and muster, with the real binaries and a real API server.
package query

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

// fixture is the mixed fleet under a planner.
type fixture struct {
	*testenv.Cluster

	size    int
	planner *testenv.Service
	client  pb.PlannerServiceClient
}

func newFixture(b *testing.B, size int) *fixture {
	f := &fixture{Cluster: testenv.Start(b), size: size}
	mixed.Register(b, f.Client, 0, size)
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "healthy",
		`conditions: [{type: `+mixed.Healthy+`, requiredStatus: "True"}], taint: {key: example.com/unhealthy, effect: NoSchedule}`)
	f.planner, _ = f.StartServices("--warm-up=10m")
	f.client = pb.NewPlannerServiceClient(f.Dial(f.planner))

	var probes sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	b.Cleanup(func() { stop(); probes.Wait() })
	machines := newModels(b)
	var splitters [models]part.Splitter // With one for each model, its parts are hashed only once.
	for i := range size {
		feed := report.NewFeed(inventoryOf(&machines, i))
		probes.Go(func() {
			report.Stream{Client: testenv.Insecure, Address: f.planner.Address, Source: report.Inventories{NodeName: mixed.Name(i), Feed: feed, Splitter: &splitters[i%models]}, Failed: func(error) {}}.Run(ctx)
		})
		// One machine of each model goes first, or thousands would all send the planner the same kernel's configuration.
		// The rest go in groups, so that no report waits long enough to time out.
		if i < models || i%500 == 0 {
			f.awaitReport(b, mixed.Name(i))
		}
	}
	require.NoError(b, f.planner.WaitReady(b.Context()))
	f.CatchUp(f.planner)
	return f
}

func (f *fixture) awaitReport(b *testing.B, name string) {
	testenv.Eventually(b, func(t *assert.CollectT) {
		known, err := f.client.GetNode(b.Context(), &pb.GetNodeRequest{Name: name})
		require.NoError(t, err)
		assert.NotNil(t, known.GetNode().GetHardware())
	})
}

// twentyRules are twelve label rules, four pools and four gates, all on hardware. They are dry runs, which a plan
// counts as enforced, so that applying them writes to no node.
func twentyRules() string {
	var rules strings.Builder
	add := func(count int, kind v1alpha1.Kind, spec string) {
		for i := range count {
			rules.WriteString(testenv.Manifest(kind, fmt.Sprint("rule-", i), "dryRun: true, "+strings.ReplaceAll(spec, "#", fmt.Sprint(i))))
		}
	}
	add(12, "LabelRule", `when: 'size(devices) > #', labels: [{key: example.com/gpus-#, valueExpression: 'string(size(gpus))'}]`)
	add(1, "DevicePool", `select: 'has(device.nic)', resourceName: example.com/listed, annotation: example.com/listed`)
	add(3, "DevicePool", `select: 'size(device.nic.rdmaPorts) > 0', count: 8, resourceName: example.com/nics-#`)
	add(4, "ReadinessRule", `checks: [{name: all, expression: 'size(missing) == 0'}], taint: {key: example.com/gate-#, effect: NoExecute}`)
	return strings.Replace(rules.String(), "DevicePool\nmetadata: {name: rule-0}", "DevicePool\nmetadata: {name: listed}", 1)
}
