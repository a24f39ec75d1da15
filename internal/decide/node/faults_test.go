package node

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func xid(number int32, line uint64) *pb.Fault {
	f := fault.New(fault.Xid, number, "0000:01:00.0", "text")
	// A test's first acceptance then falls between lines 11 and 12.
	f.Sequence, f.Logged = &line, timestamppb.New(time.Date(2030, 1, 1, 0, 0, 1, 0, time.UTC).Add(time.Duration(line)*90*time.Millisecond))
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
		"and not one that has happened again since": func(w *world) {
			w.reportFaults(5, xid(79, 10))
			w.expect(closes)
			w.accept()
			w.restart()
			w.reportFaults(5, xid(79, 13))
			w.expectChanges()
		},
		"removing the annotation, or putting an older one back, accepts nothing": func(w *world) {
			w.accept()
			w.expect("record")
			w.reportFaults(5, xid(79, 20))
			w.expect(closes)
			delete(w.node.Annotations, ownership.AcceptedAnnotation)
			w.expect()
			w.node.Annotations[ownership.AcceptedAnnotation] = "2029-01-01T00:00:00Z"
			w.expect()
		},
		"a narrow link stays one while the device sleeps, or a new probe takes it for the best": func(w *world) {
			report := func(width int32, faults ...*pb.Fault) {
				device := gpu(1)
				if width > 0 {
					device.Responding, device.Link = new(true), &pb.PcieLink{MaxWidth: new(int32(16)), Width: &width}
				}
				w.reportInventory(&pb.Inventory{Complete: true, Devices: []*pb.Device{device}, Faults: faults})
			}
			report(4, fault.New(fault.PcieLinkNarrow, 0, "0000:01:00.0", fault.OwnLink))
			w.expect(closes)
			for _, width := range []int32{0, 4} {
				report(width)
				w.expect()
			}
			report(16)
			w.expect(opens)

			// A card in a lesser slot is as narrow as ever when the link above it has recovered.
			report(8, fault.New(fault.PcieLinkNarrow, 0, "0000:01:00.0", "the link above it"))
			w.expect(closes)
			report(8)
			w.expect(opens)
		},
		"and so does a slow one": func(w *world) {
			report := func(reduced *float64, faults ...*pb.Fault) {
				device := nic(1)
				device.Responding, device.Link = new(true), &pb.PcieLink{ReducedSpeedGts: reduced}
				for _, f := range faults {
					f.PciAddress = device.GetPciAddress()
				}
				w.reportInventory(&pb.Inventory{Complete: true, Devices: []*pb.Device{device}, Faults: faults})
			}
			report(new(8.0), fault.New(fault.PcieLinkSlow, 0, "", fault.OwnLink))
			w.expect(closes)
			report(new(8.0))
			w.expect()
			report(nil)
			w.expect(opens)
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
