package toykind

import (
	"os"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/deploy"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	"github.com/nodemuster/nodemuster/services/executor"
	"github.com/nodemuster/nodemuster/services/planner"
)

func manifest(spec string) string { return testenv.Manifest(kindGreeting, "hi", spec) }

// startServices runs an executor and a planner in this process, where the toy kind is registered.
func startServices(t *testing.T, c *testenv.Cluster) pb.PlannerServiceClient {
	writer, err := executor.New(executor.Config{Cluster: c.Config, Concurrency: 1})
	require.NoError(t, err)
	service, err := planner.New(planner.Config{
		Cluster: c.Config, Namespace: "default", Identity: "planner", Concurrency: 1, Metrics: prometheus.NewRegistry(),
		Executor: rpctest.Serve(t, func(server grpc.ServiceRegistrar) { pb.RegisterExecutorServiceServer(server, writer) }),
	})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, service.Run(t.Context(), func() {})) })
	t.Cleanup(running.Wait)
	testenv.Eventually(t, func(t *assert.CollectT) { assert.True(t, service.Synced()) })
	return pb.NewPlannerServiceClient(rpctest.Serve(t, service.Register))
}

func TestANewKindIsWatchedEnforcedReportedPreviewedAndListed(t *testing.T) {
	deploy.Files = os.DirFS("testdata") // This stands in for `make generate`, which would add the CRD to the chart.
	c := testenv.Start(t)
	c.InstallCRDs("testdata/chart/crds")
	c.CreateNodes(corev1.Node{}, "a")
	client := startServices(t, c)
	awaitCounts := func(want v1alpha1.NodeCounts) {
		testenv.AwaitPolicy(c.Policies(kindGreeting), "hi", func(t *assert.CollectT, live *Greeting) {
			assert.Equal(t, want, live.Status.Nodes)
		})
	}
	plan := func(spec string) (*pb.PlanResponse, error) {
		policy := &structpb.Struct{}
		require.NoError(t, yaml.Unmarshal([]byte(manifest(spec)), policy))
		return client.Plan(t.Context(), &pb.PlanRequest{Policies: []*structpb.Struct{policy}})
	}

	c.Apply(manifest("word: hello, dryRun: true"))
	awaitCounts(v1alpha1.NodeCounts{Selected: 1, Pending: 1})
	c.AwaitLabel(label, "", "a")
	c.Apply(manifest("word: hello"))
	awaitCounts(v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	c.AwaitLabel(label, "hello-a", "a")

	preview, err := plan("word: goodbye")
	require.NoError(t, err)
	require.Len(t, preview.GetNodes().GetChanges(), 1)
	change := preview.GetNodes().GetChanges()[0].GetChange()
	assert.Equal(t, []string{"Greeting/hi", "hello-a", "goodbye-a"}, []string{change.GetRule(), change.GetFrom(), change.GetTo()})
	_, err = plan("word: much-too-long")
	require.ErrorContains(t, err, "spec.word")

	listing, err := client.ListNodes(t.Context(), &pb.ListNodesRequest{IncludeRules: true})
	require.NoError(t, err)
	require.Len(t, listing.GetRules().GetRules(), 1)
	assert.Equal(t, "Greeting", listing.GetRules().GetRules()[0].GetPolicy().GetFields()["kind"].GetStringValue())

	c.Kubectl("delete", "greeting", "hi")
	c.AwaitLabel(label, "", "a")
}
