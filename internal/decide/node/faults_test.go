package node

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

func xid(number int32, line uint64) *pb.Fault {
	f := fault.New(fault.Xid, number, "0000:01:00.0", "text")
	f.Sequence = &line
	return f
}

// old is how a probe reports a fatal line that was over ten minutes old when it started.
func old(f *pb.Fault) *pb.Fault {
	f.Severity, f.FatalIfNew = string(fault.Notice), true
	return f
}

func (w *world) flaps() *pb.Fault {
	f := fault.New(fault.LinkFlapping, 0, "0000:01:00.0", "text")
	f.Until = timestamppb.New(w.now.Add(fault.Lasts))
	return f
}

// reportFaults reports one GPU, from a probe to which the lines before firstNew were old.
func (w *world) reportFaults(firstNew uint64, faults ...*pb.Fault) {
	w.reportInventory(&pb.Inventory{Complete: true, Devices: []*pb.Device{gpu(1)}, Faults: faults, KernelLog: &pb.KernelLog{FirstNewSequence: firstNew}})
}

func TestFaultsOutlastTheProbe(t *testing.T) {
	for name, scenario := range map[string]func(*world){
		"a fatal line lasts until a reboot, though the log has lost it": func(w *world) {
			w.reportFaults(5, xid(79, 10))
			w.expect(closes)
			w.expectVerdict("g", Converged, "", "check a failed (0000:01:00.0 has Xid 79: text)")
			w.reportFaults(5, xid(79, 11))
			w.expect()
			w.restart()
			w.reportFaults(20, old(xid(79, 11)))
			w.expect()
			w.reportFaults(20)
			w.expect()
			w.node.System.BootId = "boot-2"
			w.expect(opens)
		},
		"or until it is accepted, which a restart does not undo": func(w *world) {
			w.reportFaults(5, xid(79, 10))
			w.expect(closes)
			w.reportFaults(5, xid(79, 11))
			w.accept()
			w.expect(opens)
			for _, again := range []*pb.Fault{xid(79, 11), old(xid(79, 11))} {
				w.restart()
				w.reportFaults(8, again)
				w.expect()
				require.Empty(w.t, w.last.Hardware.Faults())
			}
			w.reportFaults(8, xid(79, 12))
			w.expect(closes)
		},
		"an acceptance made while nothing runs covers only the faults that were known": func(w *world) {
			w.reportFaults(5, xid(79, 10))
			w.expect(closes)
			w.accept()
			w.restart()
			w.expect("record")
			w.reportFaults(5, xid(48, 12), xid(79, 11))
			w.expectChanges()
			require.Equal(w.t, "closed: check a failed (0000:01:00.0 has Xid 48: text)", w.verdict("g").Message)
		},
		"a line is old only if it was when the log was first read in the boot": func(w *world) {
			w.reportFaults(20, old(xid(79, 4)))
			w.expect()
			require.Equal(w.t, string(fault.Notice), w.last.Hardware.Faults()[0].GetSeverity())
			w.restart()
			w.reportFaults(20, old(xid(79, 6)))
			w.expect(closes)
		},
		"an application's Xid closes nothing, and is not stored": func(w *world) {
			w.reportFaults(5, xid(31, 10))
			w.expect()
		},
		"a counter's fault lasts its hour": func(w *world) {
			w.reportFaults(5, w.flaps())
			w.expect(closes)
			end := w.now.Add(fault.Lasts)
			w.restart()
			w.wait(fault.Lasts - time.Minute)
			w.reportFaults(5)
			w.expect()
			require.Equal(w.t, end, w.last.WakeAt)
			w.wait(time.Minute)
			w.expect(opens)
		},
		"and once accepted comes back with the next rise": func(w *world) {
			w.reportFaults(5, w.flaps())
			w.expect(closes)
			w.wait(time.Minute)
			w.reportFaults(5, w.flaps())
			w.expect()
			w.accept()
			w.expect(opens)
			w.wait(time.Minute)
			w.reportFaults(5, w.flaps())
			w.expect(closes)
		},
		"a fault is known though the scan has failed, and that there is none is not": func(w *world) {
			w.reportInventory(&pb.Inventory{Faults: []*pb.Fault{xid(79, 10)}})
			w.expect(closes)
			w.accept()
			w.expectChanges()
			w.expectVerdict("g", Unknown, "", "incomplete")
		},
		"a device has its own": func(w *world) {
			w.labelRule("r", `labels: [{key: faulty, valueExpression: 'string(size(gpus.filter(g, g.faults.exists(f, f.number == 31))))'}]`)
			w.expect("+label faulty=0")
			w.reportFaults(5, xid(31, 10))
			w.expect("+label faulty=1")
		},
	} {
		for _, observes := range []bool{false, true} {
			t.Run(fmt.Sprint(name, observes), func(t *testing.T) {
				w := newWorld(t)
				w.observes = observes
				w.gate("g", checks(noFaults))
				w.reportFaults(5)
				w.expect("record")
				scenario(w)
			})
		}
	}
}
