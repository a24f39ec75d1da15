package probe_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	"github.com/nodemuster/nodemuster/services/probe"
)

func TestServer(t *testing.T) {
	feed := report.NewFeed(boot("first"))
	client := nodemusterv1.NewProbeServiceClient(rpctest.Serve(t, func(r grpc.ServiceRegistrar) { probe.Register(r, feed) }))
	watch, err := client.WatchInventory(t.Context(), &nodemusterv1.WatchInventoryRequest{})
	require.NoError(t, err)

	for _, id := range []string{"first", "second"} {
		feed.Publish(boot(id))
		watched, err := watch.Recv()
		require.NoError(t, err)
		assert.Equal(t, id, watched.GetInventory().GetBootId())

		got, err := client.GetInventory(t.Context(), &nodemusterv1.GetInventoryRequest{})
		require.NoError(t, err)
		assert.Equal(t, id, got.GetInventory().GetBootId())
		feed.Publish(boot(id)) // no change, so the watch must not see it
	}
}
