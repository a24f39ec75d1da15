package provisioner

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const port0, port1 = "0000:3b:00.0", "0000:3b:00.1"

// rig is a Provisioner on a fake kernel, and a planner that answers with whatever the test gives it.
type rig struct {
	pb.UnimplementedAdapterServiceServer
	*sriovtest.Kernel

	t *testing.T

	mu       sync.Mutex
	latest   *pb.AdapterReport
	reports  int
	presence *rpc.HeldPresence
	changes  []*pb.AdapterChange
}

func newRig(t *testing.T, vfs int) *rig {
	var machine sysfstest.Machine
	for _, device := range sysfstest.SRIOVHost() {
		if device.NumVFs = vfs; device.Physfn == "" {
			machine = append(machine, device)
		}
	}
	kernel, err := sriovtest.New(t.TempDir(), machine)
	require.NoError(t, err)
	host, err := sriov.Open(kernel.Root, sriov.Options{Write: kernel.Write})
	require.NoError(t, err)
	r := &rig{Kernel: kernel, t: t}
	server := rpctest.Start(t, func(server grpc.ServiceRegistrar) { pb.RegisterAdapterServiceServer(server, r) })
	p := New("a", host, prometheus.NewRegistry())
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { p.Run(t.Context()) })
	running.Go(func() {
		client := rpc.ClientOptions{Insecure: true, Dialer: server.DialContext}
		report.Stream{Client: client, Address: "127.0.0.1:1", Source: p, Failed: func(err error) { t.Error(err) }}.Run(t.Context())
	})
	synctest.Wait()
	return r
}

func (r *rig) ReportAdapters(ctx context.Context, request *pb.ReportAdaptersRequest) (*pb.ReportAdaptersResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest, r.presence = request.GetReport(), rpc.FindPresence(ctx, request.GetPresenceId())
	r.presence.Expect(rpc.Heartbeats{Key: request.GetHeartbeatKey(), Sequence: request.GetSequence(), Confirm: func(time.Time) bool { return true }})
	response := &pb.ReportAdaptersResponse{Changes: r.changes}
	r.reports, r.changes = r.reports+1, nil
	return response, nil
}

// ask has the provisioner give some adapters a count.
func (r *rig) ask(count int32, allowDisruption bool, addresses ...string) {
	r.mu.Lock()
	for _, address := range addresses {
		r.changes = append(r.changes, &pb.AdapterChange{PciAddress: address, Config: &pb.AdapterConfig{NumVfs: count}, AllowDisruption: allowDisruption})
	}
	presence := r.presence
	r.mu.Unlock()
	presence.RequestReport()
	synctest.Wait()
}

// expect lets time pass, and checks a summary of each adapter in the latest report.
func (r *rig) expect(after time.Duration, want ...string) {
	r.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	var got []string
	for _, adapter := range r.latest.GetAdapters() {
		words := []string{cmp.Or(adapter.GetProblem().GetReason(), fmt.Sprint(adapter.GetNumVfs()))}
		for _, group := range adapter.GetVirtual() {
			if group.GetUse() != "" {
				words = append(words, fmt.Sprint(group.GetCount(), " ", group.GetUse()))
			}
		}
		if failure := adapter.GetFailure(); failure != nil {
			words = append(words, fmt.Sprint(failure.GetProblem().GetReason(), " retry=", failure.GetRetryDue()))
		}
		got = append(got, strings.Join(words, ", "))
	}
	require.Equal(r.t, want, got)
}

func TestItChangesOnlyWhatItIsAskedToAndIsQuietAtRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 0)
		r.expect(5*time.Minute, "0", "0")
		require.Equal(t, 1, r.reports)
		r.ask(4, false, port1, "0000:99:00.0")
		r.expect(0, "0", "4")

		// An answer allows one attempt, so nothing is restored unless a planner asks again.
		require.NoError(t, r.Reboot())
		r.expect(time.Minute, "0", "0")
	})
}

func TestItChecksAgainBeforeItWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 2)
		r.ask(4, false, port0)
		r.expect(refusalPause, "2", "2")

		require.NoError(t, r.Use("0000:3b:01.0")) // The last report said that it was idle.
		r.ask(4, true, port0)
		r.expect(refusalPause, "2, 1 Moved", "2")
		require.Empty(t, r.Writes())
	})
}

func TestAWriteThatHangsCostsOnlyItsOwnAdapter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 0)
		resume := r.Hang(port0)
		r.ask(4, false, port0, port1)
		r.expect(0, "Busy", "4")
		r.expect(time.Minute, "Hung, Hung retry=false", "4")
		r.ask(2, true, port1)
		r.expect(0, "Hung, Hung retry=false", "2")
		resume()
		r.expect(minBackoff, "4, Hung retry=true", "2")
		r.ask(4, false, port0)
		r.expect(0, "4", "2")
	})
}

func TestItBacksOffFromAChangeThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 0)
		r.Limit(port0, 2)
		const settling = 5*time.Second + 200*time.Millisecond
		for _, backoff := range []time.Duration{minBackoff, 2 * minBackoff} {
			r.ask(4, true, port0)
			r.expect(settling, "2, FewerVfs retry=false", "0")
			r.expect(backoff-time.Second, "2, FewerVfs retry=false", "0")
			r.expect(time.Second, "2, FewerVfs retry=true", "0")
		}
		r.expect(forgetAfter+readInterval, "2", "0")
	})
}

func TestItDoesNotFightAnotherProgram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 0)
		for range maxRepairs {
			r.ask(4, false, port0)
			r.expect(0, "4", "0")
			require.NoError(t, r.Reboot())
		}
		r.ask(4, false, port0)
		r.expect(0, "0, Conflict retry=false", "0")
		r.expect(repairWindow, "0, Conflict retry=true", "0")
		r.ask(4, false, port0)
		r.expect(0, "4", "0")
	})
}
