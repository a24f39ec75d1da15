// Package sriov measures a NICPolicy's rollout, with a real probe and a real provisioner on a fake kernel for each node.
package sriov

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
)

const (
	// Each node has two ports.
	perPort, perNode = 8, 2 * perPort
	resource         = "example.com/vfs"
)

// fleet is a planner, an executor and some nodes with no virtual functions, and a pool that would publish them.
type fleet struct {
	*testenv.Cluster

	b            *testing.B
	names        []string
	provisioners []*testenv.Service
}

func startFleet(b *testing.B, size int) *fleet {
	f := &fleet{Cluster: testenv.Start(b), b: b}
	planner, _ := f.StartServices("--warm-up=0")
	for i := range size {
		f.names = append(f.names, fmt.Sprint("node-", i))
	}
	f.CreateNodes(corev1.Node{}, f.names...)
	for _, name := range f.names {
		flags := []string{"--planner=" + planner.Address, "--sysroot=" + startKernel(b).Root}
		// A fake kernel sends no events, so the probe has to look often.
		f.StartProbe(name, append(flags, "--scan-interval=1s")...)
		f.provisioners = append(f.provisioners, f.StartProvisioner(name, flags...))
	}
	f.ApplyPolicy(v1alpha1.KindDevicePool, "vfs", `select: 'device.physfn != ""', resourceName: `+resource)

	// A dry run shows when every node's probe and provisioner have reported.
	f.ApplyPolicy(v1alpha1.KindNICPolicy, "vfs", fmt.Sprintf(`dryRun: true, maxUnavailable: 1, sriov: {select: 'device.vendorId == "15b3"', numVfs: %d}`, perPort))
	testenv.AwaitPolicy(f.Policies(v1alpha1.KindNICPolicy), "vfs", func(t *assert.CollectT, policy *v1alpha1.NICPolicy) {
		require.EqualValues(t, size, policy.Status.Nodes.Pending)
	})
	return f
}

func startKernel(b *testing.B) *sriovtest.Kernel {
	kernel, err := sriovtest.New(b.TempDir(), sriovtest.TwoPorts(0))
	require.NoError(b, err)
	var watching sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	b.Cleanup(func() { stop(); watching.Wait() })
	watching.Go(func() { assert.NoError(b, kernel.Watch(ctx)) })
	return kernel
}

// rollOut ends the dry run, and returns how long each node took to publish its functions, the quickest first.
func (f *fleet) rollOut() (times []time.Duration) {
	ctx, cancel := context.WithTimeout(f.b.Context(), testenv.Timeout)
	defer cancel()
	changes, err := f.Client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(f.b, err)
	began, waiting := time.Now(), slices.Clone(f.names)
	f.Policies(v1alpha1.KindNICPolicy).Patch("vfs", `{"spec": {"dryRun": false}}`)
	for len(waiting) > 0 {
		node, ok := (<-changes.ResultChan()).Object.(*corev1.Node)
		require.True(f.b, ok, "still waiting for %v", waiting)
		if i, published := slices.Index(waiting, node.Name), node.Status.Capacity[resource]; i >= 0 && published.Value() == perNode {
			waiting, times = slices.Delete(waiting, i, i+1), append(times, time.Since(began))
		}
	}
	return times
}

// BenchmarkRollout times from the policy until the first node publishes its functions, and from then until the last does.
// maxUnavailable is 1, so the rest are only quick if they need no slot.
func BenchmarkRollout(b *testing.B) {
	for _, size := range []int{1, 50} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			require.Equal(b, 1, b.N, "a fleet is rolled out once, so pass -benchtime 1x")
			times := startFleet(b, size).rollOut()
			b.ReportMetric(float64(times[size-1]), "ns/op")
			b.ReportMetric(times[0].Seconds(), "first-s")
			b.ReportMetric((times[size-1] - times[0]).Seconds(), "rest-s")
		})
	}
}

// BenchmarkProvisionerAtRest measures a provisioner that has configured its node, for a minute in which nothing changes.
func BenchmarkProvisionerAtRest(b *testing.B) {
	f := startFleet(b, 1)
	f.rollOut()
	process, err := procfs.NewProc(f.provisioners[0].PID())
	require.NoError(b, err)
	before, err := process.Stat()
	require.NoError(b, err)
	for b.Loop() {
		time.Sleep(time.Minute)
	}
	after, err := process.Stat()
	require.NoError(b, err)
	b.ReportMetric(1000*(after.CPUTime()-before.CPUTime())/b.Elapsed().Seconds(), "millicores")
	b.ReportMetric(float64(after.ResidentMemory())/(1<<20), "resident-MiB")
}
