// Package network measures DeviceNetworks, with the real binaries and a real API server.
package network

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// BenchmarkNetworks times saved networks from the planner's start until all are ready. It then
// counts the requests at rest, and those that one edit causes. Events are left out of the counts.
func BenchmarkNetworks(b *testing.B) {
	for _, count := range []int{1000, 4000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				converge(b, count)
			}
		})
	}
}

func converge(b *testing.B, count int) {
	b.StopTimer()
	defer b.StartTimer()
	c := testenv.Start(b)
	c.InstallCRDs(testenv.MultusCRD)
	networks := c.Resource(v1alpha1.KindDeviceNetwork.Resource(), "default")
	testenv.Parallel(b, count, 16, func(i int) error {
		manifest := testenv.Manifest(v1alpha1.KindDeviceNetwork, fmt.Sprint("vlan-", i), fmt.Sprintf("resourceName: example.com/vfs, sriov: {vlan: %d}", i))
		_, err := networks.Client.Create(b.Context(), testenv.Parse(b, "%s", manifest), metav1.CreateOptions{})
		return err
	})
	saved, err := networks.Client.List(b.Context(), metav1.ListOptions{Limit: 1})
	require.NoError(b, err)
	changes, err := networks.Client.Watch(b.Context(), metav1.ListOptions{ResourceVersion: saved.GetResourceVersion()})
	require.NoError(b, err)
	defer changes.Stop()
	executor := c.StartExecutor()

	requestsDuring := func(work func()) (sum float64) {
		before := c.Requests()
		work()
		for request, made := range c.Requests().Since(before) {
			switch request.Resource {
			case kube.Attachments.Resource, "devicenetworks", "devicenetworks/status", "namespaces":
				sum += float64(made)
			}
		}
		return sum
	}
	b.ReportMetric(requestsDuring(func() {
		b.StartTimer()
		c.StartPlanner("--executor=" + executor.Address)
		awaitReady(b, changes, count)
		b.StopTimer()
	})/float64(count), "requests/network")
	b.ReportMetric(requestsDuring(func() { time.Sleep(10 * time.Second) }), "requests-at-rest")
	b.ReportMetric(requestsDuring(func() {
		began := time.Now()
		networks.Patch("vlan-1", `spec: {sriov: {trust: "on"}}`)
		awaitReady(b, changes, 1)
		b.ReportMetric(time.Since(began).Seconds()*1000, "ms/edit")
		time.Sleep(2 * time.Second)
	})-1, "requests/edit")
}

func awaitReady(b *testing.B, changes watch.Interface, count int) {
	for ready := map[string]bool{}; len(ready) < count; {
		change, open := <-changes.ResultChan()
		require.True(b, open, "the watch ended")
		network := change.Object.(*unstructured.Unstructured)
		observed, _, _ := unstructured.NestedInt64(network.Object, "status", "observedGeneration")
		if attachment, _, _ := unstructured.NestedString(network.Object, "status", "attachment"); attachment != "" && observed == network.GetGeneration() {
			ready[network.GetName()] = true
		}
	}
}
