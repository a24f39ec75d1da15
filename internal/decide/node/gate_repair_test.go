package node

import (
	"testing"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// awakeGPU is needed where a GPU recovers, because one that is asleep counts as still dead.
func awakeGPU(n int) *pb.Device {
	device := gpu(n)
	device.Responding = new(true)
	return device
}

func TestAHealthyNodeIsNeverLeftToARepairer(t *testing.T) {
	const (
		spec                       = allAlive + ", nodeCondition: Healthy"
		isTrue, isFalse, isUnknown = "+condition Healthy=True", "+condition Healthy=False", "+condition Healthy=Unknown"
	)
	for name, scenario := range map[string]func(*world){
		"under a dry run, once it is mended": func(w *world) {
			w.gate("g", spec+", dryRun: true")
			w.expect()
			w.report(gpu(1), awakeGPU(2))
			w.expect(isUnknown)
		},
		"under a rule that does not compile": func(w *world) {
			w.gate("g", checks("nonsense")+", nodeCondition: Healthy")
			w.expect(isUnknown)
		},
		"while the CRD is gone": func(w *world) {
			delete(w.rules, "g")
			w.options.UnlistedKinds = []v1alpha1.Kind{v1alpha1.KindReadinessRule}
			w.expect(isUnknown)
		},
		"with a damaged record": func(w *world) {
			w.node.Annotations[ownership.RecordAnnotation] = "?"
			w.expect(isUnknown)
		},
		"when its card is replaced by another model": func(w *world) {
			newer := awakeGPU(2)
			newer.DeviceId = "2901"
			w.report(gpu(1), newer)
			w.expect(isUnknown)
		},
		"while its drivers load after a reboot": func(w *world) {
			w.report(gpu(1), awakeGPU(2))
			w.expect(isTrue, opens)
			w.node.System.BootId = "boot-2"
			w.report(gpu(1), deadGPU(2))
			w.expect(closes, isUnknown)
			w.wait(startUpPeriod - time.Second)
			w.expect()
			w.wait(time.Second)
			w.expect(isFalse)
		},
		"when it fails for a moment while it waits for an acceptance": func(w *world) {
			w.gate("g", spec+", recovery: Manual, failAfter: 1m")
			w.expectChanges()
			w.report(gpu(1), awakeGPU(2))
			w.expect(isUnknown)
			w.report(gpu(1), deadGPU(2))
			w.expectChanges()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.gate("g", spec)
			w.report(gpu(1), awakeGPU(2))
			w.expect(isTrue)
			w.report(gpu(1), deadGPU(2))
			w.expect(closes, isFalse)
			scenario(w)
		})
	}
}

func TestAnOverrideAcceptsNothing(t *testing.T) {
	for _, more := range []string{"", ", recovery: Manual"} {
		w := newWorld(t)
		w.gate("g", allAlive+more)
		w.report(gpu(1), deadGPU(2))
		w.expect(closes)
		if w.report(gpu(1)); more != "" {
			w.report(gpu(1), awakeGPU(2))
		}
		w.node.Annotations[ownership.OverridePrefix+"g"] = `{"state":"open","until":"2030-01-01T00:01:00Z","reason":"r"}`
		w.expect(opens)
		w.wait(time.Minute)
		w.expect(closes)
		w.expectVerdict("g", Converged, "", "muster accept")
		w.accept()
		w.expect(opens)
	}
}
