//go:build lab

package lab

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

const (
	// onlyOnEvents leaves a probe nothing but the kernel's events to notice a change by.
	onlyOnEvents = "--scan-interval=1h"
	// often is for changes that the kernel does not announce.
	often = "--scan-interval=500ms"
)

// probe is a muster-probe in the guest, and every inventory that it has served.
type probe struct {
	*vm.Process

	t testing.TB

	mu      sync.Mutex
	history []*pb.Inventory
	err     error // why the watch ended
}

var probesStarted atomic.Int32

// startProbe starts a probe as a user with no privilege, and waits for its first inventory.
func startProbe(t testing.TB, g *vm.Guest, flags ...string) *probe {
	t.Helper()
	return startProbeWith(t, g, nil, flags...)
}

func startProbeWith(t testing.TB, g *vm.Guest, capabilities []uintptr, flags ...string) *probe {
	t.Helper()
	port := 10000 + 2*int(probesStarted.Add(1))
	args := []string{"muster-probe", fmt.Sprint("--listen=127.0.0.1:", port), fmt.Sprint("--metrics-listen=127.0.0.1:", port+1)}
	p := &probe{t: t, Process: g.For(t).Start(guest.Command{Args: append(args, flags...), Unprivileged: true, Capabilities: capabilities})}

	// Dialling before the probe listens would add gRPC's back-off to the wait.
	g.For(t).AwaitFile("/proc/net/tcp", fmt.Sprintf(":%04X 00000000:0000 0A", port))
	conn, err := grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return g.Dial(port) }))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	stream, err := pb.NewProbeServiceClient(conn).WatchInventory(t.Context(), &pb.WatchInventoryRequest{})
	require.NoError(t, err)
	go p.record(stream)
	p.await(func(*assert.CollectT, *pb.Inventory) {})
	return p
}

func (p *probe) record(stream pb.ProbeService_WatchInventoryClient) {
	for {
		response, err := stream.Recv()
		p.mu.Lock()
		if p.err = err; err == nil {
			p.history = append(p.history, response.GetInventory())
		}
		p.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// served returns the inventories so far, the oldest first.
func (p *probe) served() []*pb.Inventory {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.history)
}

// await waits until the latest inventory passes a check, and returns it.
func (p *probe) await(passes check) (latest *pb.Inventory) {
	p.t.Helper()
	testenv.Eventually(p.t, func(t *assert.CollectT) {
		p.mu.Lock()
		defer p.mu.Unlock()
		require.NoError(t, p.err)
		require.NotEmpty(t, p.history)
		latest = p.history[len(p.history)-1]
		passes(t, latest)
	})
	return latest
}

var marksMade atomic.Int32

// catchUp returns a complete inventory from a scan that began after all that has happened so far. It gives NIC0 a new
// address and waits for that, so a test can assert that something was not reported without guessing how long to wait.
func (p *probe) catchUp(g *vm.Guest) *pb.Inventory {
	p.t.Helper()
	address := fmt.Sprintf("203.0.113.%d/32", marksMade.Add(1))
	g.For(p.t).IP("address add " + address + " dev " + vm.NIC0.Name)
	return p.await(func(t *assert.CollectT, inventory *pb.Inventory) {
		assert.Contains(t, interfaceOf(t, inventory, vm.NIC0).GetAddresses(), address)
		assert.True(t, inventory.GetComplete(), "%v", inventory.GetUnreadable())
	})
}

// awaitMuster runs `muster inventory` until what it prints passes a check. One run would do, but on a busy host the guest
// can stall for so long that a scan gives up on a read.
func awaitMuster(t testing.TB, g *vm.Guest, passes check) {
	t.Helper()
	testenv.Eventually(t, func(t *assert.CollectT) {
		var inventory pb.Inventory
		output := g.Muster("inventory", "-o", "json")
		require.NoError(t, protojson.Unmarshal([]byte(output), &inventory), output)
		passes(t, &inventory)
	})
}
