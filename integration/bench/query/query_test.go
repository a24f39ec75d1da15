package query

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/structpb"
	"sigs.k8s.io/yaml"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// searches has an expression on each kind of fact, and the least number of nodes in fifty that it finds.
var searches = []struct {
	name, where string
	count       int32
}{
	{"devices", "size(gpus) == 8 && size(nics.filter(n, n.nic.rdmaPorts.exists(p, p.active && p.rateGbps >= 400))) >= 8", 16},
	{"faults", `faults.exists(f, f.severity == "Fatal")`, 2},
	{"host", `host.kernel.config["NO_HZ_FULL"] == "y" && "avx512f" in host.cpu.flags && host.memory.hugepages["2Mi"] > 0`, 16},
	{"features", `features[?"nvidia.com/gpu.product"].orValue("").contains("H100")`, 16},
}

// BenchmarkQueries times each call and command on fleets of three sizes. Those that write come last.
func BenchmarkQueries(b *testing.B) {
	// Each probe has a connection, so the limit on open files may make the largest fleet a little smaller.
	var files unix.Rlimit
	require.NoError(b, unix.Getrlimit(unix.RLIMIT_NOFILE, &files))
	const otherFiles = 1000
	for _, size := range []int{50, 5000, int(min(20000, files.Cur-otherFiles))} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			f := newFixture(b, size)
			f.closeAndOpen(b, 5) // This fills the first node's history.
			b.Run("grpc", f.measureCalls)
			b.Run("muster", f.measureQuestions)
			if size <= 5000 { // Past that, giving 100 watchers their snapshots takes minutes.
				b.Run("taint", f.measureWatchers)
			}
			b.Run("edit", f.measureEdits)
			b.Run("kubectl", f.measureKubectl)
		})
	}
}

func (f *fixture) measureCalls(b *testing.B) {
	b.Run("GetNode", func(b *testing.B) {
		f.measure(b, func(run int) {
			_, err := f.client.GetNode(b.Context(), &pb.GetNodeRequest{Name: mixed.Name(2 * run % f.size)})
			require.NoError(b, err)
		})
	})
	for _, search := range searches {
		b.Run("FindNodes-"+search.name, func(b *testing.B) {
			f.measure(b, func(run int) {
				// Each expression is new to the planner, so that compiling it counts.
				found, err := f.client.FindNodes(b.Context(), &pb.FindNodesRequest{Where: search.where + strings.Repeat(" ", run), Count: search.count, Same: "example.com/block"})
				require.NoError(b, err)
				require.Len(b, found.GetNodes(), int(search.count))
			})
		})
	}
	b.Run("FindOutliers", func(b *testing.B) {
		f.measure(b, func(int) {
			found, err := f.client.FindOutliers(b.Context(), &pb.FindOutliersRequest{})
			require.NoError(b, err)
			require.Len(b, found.GetGroups(), 1)
			require.NotEmpty(b, found.GetGroups()[0].GetOutliers())
		})
	})
	b.Run("ListNodes-basic", func(b *testing.B) { f.measureListing(b, pb.View_VIEW_BASIC) })
	b.Run("ListNodes-full", func(b *testing.B) { f.measureListing(b, pb.View_VIEW_FULL) })
	nfd, err := os.ReadFile(testenv.Example("nfd-labels"))
	require.NoError(b, err)
	b.Run("Plan", func(b *testing.B) { f.measurePlan(b, twentyRules()) })
	b.Run("Plan-nfd", func(b *testing.B) { f.measurePlan(b, string(nfd)) })
}

func (f *fixture) measureListing(b *testing.B, view pb.View) {
	f.measure(b, func(int) {
		listed := 0
		for request := (&pb.ListNodesRequest{View: view}); listed < f.size; {
			page, err := f.client.ListNodes(b.Context(), request)
			require.NoError(b, err)
			listed, request.PageToken = listed+len(page.GetNodes()), page.GetNextPageToken()
			for _, part := range page.GetParts() {
				request.KnownParts = append(request.KnownParts, part.GetDigest())
			}
		}
	})
}

func (f *fixture) measurePlan(b *testing.B, policies string) {
	request := &pb.PlanRequest{}
	for _, document := range strings.Split(policies, "---\n")[1:] {
		object := &structpb.Struct{}
		require.NoError(b, yaml.Unmarshal([]byte(document), object))
		request.Policies = append(request.Policies, object)
	}
	f.measure(b, func(int) {
		plan, err := f.client.Plan(b.Context(), request)
		require.NoError(b, err)
		require.EqualValues(b, f.size, plan.GetNodes().GetChanging())
	})
}
