package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	perVendor = `keyPrefixes: [a.com/pci-], labelsExpression: 'pci.map(f, "a.com/pci-" + f.vendorId).toMap("true")'`
	perModule = `keyPrefixes: [a.com/], labelsExpression: 'host.kernel.modules.map(m, {"a.com/" + m: "on"}).merge()'`
)

func (w *world) reportHost(host *pb.Host, vendors ...string) {
	inventory := &pb.Inventory{Complete: true, Host: host}
	for i, vendor := range vendors {
		inventory.Pci = append(inventory.Pci, &pb.PciFunction{PciAddress: fmt.Sprintf("0000:%02x:00.0", i), VendorId: vendor, DeviceId: vendor, PciClass: "0600"})
	}
	w.reportInventory(inventory)
}

func withModules(names ...string) *pb.Host { return &pb.Host{Kernel: &pb.Kernel{Modules: names}} }

func TestComputedKeys(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"follow the machine, and go with their rule": func(w *world) {
			w.labelRule("r", perVendor)
			w.reportHost(&pb.Host{}, "10de", "10de", "15b3")
			w.expect("+label a.com/pci-10de=true, +label a.com/pci-15b3=true")
			w.restart()
			w.expect()
			w.reportHost(&pb.Host{}, "10de", "8086")
			w.expect("-label a.com/pci-15b3, +label a.com/pci-8086=true")
			w.delete("r")
			w.expect("-label a.com/pci-10de, -label a.com/pci-8086")
		},
		"are held like any other if they come from devices or an edit, and not if from the host": func(w *world) {
			w.labelRule("r", perVendor)
			w.labelRule("m", perModule)
			w.reportHost(withModules("x", "y"), "10de")
			w.expect("+label a.com/pci-10de=true, +label a.com/x=on, +label a.com/y=on")
			w.permission = OnHold
			w.reportHost(withModules("y"), "8086")
			w.expect("+label a.com/pci-8086=true, -label a.com/x")
			w.expectVerdict("r", Held, ReasonMaxRemovals, "a.com/pci-10de would be removed (labelsExpression no longer gives this key)")
			w.labelRule("m", `keyPrefixes: [a.com/], labelsExpression: '{"a.com/y": "no"}'`)
			w.expectChanges()
			w.expectVerdict("m", Held, ReasonMaxRemovals, `would change from "on" to "no"`)
		},
		"pass to a renamed rule that cannot decide yet": func(w *world) {
			w.labelRule("r", perModule)
			w.reportHost(withModules("x"))
			w.expect("+label a.com/x=on")
			w.restart()
			w.labelRule("renamed", perModule)
			w.delete("r")
			w.expect("record")
		},
		"conflict with someone else's, and are marked when taken over": func(w *world) {
			w.node.Labels["a.com/y"] = "theirs"
			w.labelRule("r", perModule)
			w.reportHost(withModules("x", "y"))
			w.expect("+label a.com/x=on")
			w.expectVerdict("r", Failed, ReasonConflict, "label a.com/y was set by someone else")
			w.labelRule("r", perModule+", takeOver: true")
			w.expect("+label a.com/y=on")
			w.labelRule("renamed", perModule)
			w.delete("r")
			w.reportHost(withModules("a", "x", "y"))
			w.expect("+label a.com/a=on")
			require.Equal(w.t, []int{2}, w.facts.Node.Record.Rules["LabelRule/renamed"].Adopted)
		},
		"keep a gate that selects on one from deciding until they are known": func(w *world) {
			w.labelRule("r", perModule)
			w.gate("g", netReady+`, nodeSelector: {matchExpressions: [{key: a.com/x, operator: DoesNotExist}]}`)
			w.expect()
			w.expectVerdict("g", Unknown, "", "not known yet")
		},
	})
	for source, want := range map[string]string{
		`{"b.com/x": "v"}`:    `the key "b.com/x" has none of the rule's keyPrefixes`,
		`{"a.com/x y": "v"}`:  `"a.com/x y" is not a valid key`,
		`{"a.com/x": "v w"}`:  `label a.com/x: "v w" is not a valid value`,
		`{"a.com/x": dyn(1)}`: "every key and value must be a string",
		`lists.range(513).map(i, "a.com/" + string(i)).toMap("")`: "it gives 513 labels; the limit is 512",
	} {
		w := newWorld(t)
		w.labelRule("r", `keyPrefixes: [a.com/], labelsExpression: '`+source+`'`)
		w.expect()
		require.Equal(t, Failed, w.verdict("r").State)
		require.Contains(t, w.verdict("r").Message, "labelsExpression: "+want)
	}
	for _, prefix := range []string{"kubernetes.io/", "node-role.kubernetes.io/x", "k8s.io", "nodemuster.io/", "a b/"} {
		w := newWorld(t)
		w.labelRule("r", `labelsExpression: '{}', keyPrefixes: ["`+prefix+`"]`)
		require.ErrorContains(t, w.rules["r"].Err, fmt.Sprintf("spec.keyPrefixes[0]: no key may start with %q", prefix))
	}
}

func TestAHostFactThatCannotBeReadFreezesOnlyItsRules(t *testing.T) {
	w := newWorld(t)
	w.labelRule("os", `labels: [{key: os, valueExpression: 'host.osRelease[?"ID"].orValue("none")'}]`)
	w.labelRule("config", `when: 'has(host.kernel.config) && "NO_HZ" in host.kernel.config', labels: [{key: tickless, value: v}]`)
	w.labelRule("modules", perModule)
	host := withModules("x")
	host.OsRelease, host.Kernel.Config = map[string]string{"ID": "talos"}, map[string]string{"NO_HZ": "y"}
	w.reportHost(host)
	w.expect("+label a.com/x=on, +label os=talos, +label tickless=v")

	host = withModules("y")
	host.Absent, host.Unknown = []string{"osRelease"}, []string{"kernel.config", "from.a.newer.probe"}
	w.reportHost(host)
	w.expect("-label a.com/x, +label a.com/y=on")
	w.expectVerdict("os", Unknown, "", "the probe has no value for host.osRelease")
	w.expectVerdict("config", Unknown, "", "the probe has no value for host.kernel.config")

	w.reportHost(&pb.Host{Absent: []string{"osRelease", "kernel.config", "kernel.modules"}})
	w.expect("-label tickless")
	w.report()
	w.expect()
	w.expectVerdict("config", Unknown, "", "the probe has no value for host")
}

func TestARuleDoesNotTakeOverALabelThatItReads(t *testing.T) {
	for _, spec := range []string{
		`when: '"a.com/k" in node.labels', labels: [{key: a.com/k, value: v}]`,
		`labelsExpression: 'node.labels.withPrefix("a.com/")', keyPrefixes: [a.com/]`,
	} {
		w := newWorld(t)
		w.node.Labels["a.com/k"] = "v"
		w.labelRule("r", spec+", takeOver: true")
		w.expect()
		w.expectVerdict("r", Failed, ReasonConflict, "cannot take over the label a.com/k, which it reads")
	}
}

func TestALabelRuleSetsResources(t *testing.T) {
	w := newWorld(t)
	w.labelRule("r", `resources: [{key: a.com/fixed, value: 1Ki}, {key: a.com/gpus, valueExpression: string(size(gpus))}]`)
	w.report(gpu(1), gpu(2))
	w.expect("+resource a.com/fixed=1024, +resource a.com/gpus=2")
	w.permission = OnHold
	w.report(gpu(1))
	w.expect()
	w.expectVerdict("r", Held, ReasonMaxRemovals, `resource a.com/gpus would change from "2" to "1"`)
	for _, value := range []string{"1.5", "-1", "100m", "1e999999999", ""} {
		w.labelRule("r", `resources: [{key: a.com/fixed, value: "`+value+`"}]`)
		require.EqualError(t, w.rules["r"].Err, fmt.Sprintf("spec.resources[0].value: %q is not a whole number", value))
	}
}

func TestVendorsLabels(t *testing.T) {
	const relay = `keyPrefixes: [v.com/], featureNamespaces: [vendor], labelsExpression: 'features.withPrefix("v.com/")'`
	source := func(namespace string, keys ...string) *pb.FeatureSource {
		offered := &pb.FeatureSource{Namespace: namespace, Name: "tool", Labels: map[string]string{"other.com/x": "v"}}
		for _, key := range keys {
			offered.Labels["v.com/"+key] = "v"
		}
		return offered
	}
	files := func(w *world, sources ...*pb.FeatureSource) {
		w.reportInventory(&pb.Inventory{Complete: true, Host: &pb.Host{}, FeatureFiles: sources})
	}
	start := func(w *world) {
		w.labelRule("r", relay)
		w.facts.FeatureNamespaces = FeatureNamespaces{"vendor": "", "tenant": ""}
		w.facts.NodeFeatures = []*pb.FeatureSource{source("tenant", "forged"), source("vendor", "a", "b")}
		files(w, source("", "file"))
		w.expect("+label v.com/a=v, +label v.com/b=v, +label v.com/file=v")
	}
	scenarios(t, map[string]func(*world){
		"go at once when their source drops them": func(w *world) {
			start(w)
			w.facts.NodeFeatures = []*pb.FeatureSource{source("vendor", "a")}
			w.expect("-label v.com/b")
		},
		"outlast their source by ten minutes": func(w *world) {
			start(w)
			files(w)
			w.expect()
			w.wait(sourceGrace - time.Second)
			w.expect()
			w.wait(time.Second)
			w.expect("-label v.com/file")
		},
		"unless it comes back without them": func(w *world) {
			start(w)
			w.facts.NodeFeatures = nil
			w.expect()
			w.facts.NodeFeatures = []*pb.FeatureSource{source("vendor", "a")}
			w.expect("-label v.com/b")
		},
		"and a planner that starts meanwhile": func(w *world) {
			start(w)
			w.restart()
			w.rules["r"].Edited, w.facts.FeatureNamespaces = false, FeatureNamespaces{"vendor": ""}
			files(w, source("", "file"))
			w.expect()
			w.wait(sourceGrace)
			w.expect("-label v.com/a, -label v.com/b")
		},
		"from an object need no probe, and those from a file stay while there is none": func(w *world) {
			start(w)
			w.facts.Machine, w.facts.NodeFeatures = nil, []*pb.FeatureSource{source("vendor", "a", "b", "c")}
			w.expect("+label v.com/c=v")
			w.wait(time.Hour)
			w.expect()
		},
		"get no grace from an edit that drops their namespace": func(w *world) {
			start(w)
			w.permission = OnHold
			w.labelRule("r", `keyPrefixes: [v.com/], labelsExpression: 'features.withPrefix("v.com/")'`)
			w.expect()
			w.expectVerdict("r", Held, ReasonMaxRemovals, "v.com/a would be removed")
		},
		"are held when the probes return, if the rule was mistyped without them": func(w *world) {
			start(w)
			w.permission, w.facts.Machine = OnHold, nil
			w.labelRule("r", strings.Replace(relay, `("v.com/")`, `("v.con/")`, 1))
			w.expect()
			w.expectVerdict("r", Unknown, "", "3 key(s) stay, because a feature file may offer them")
			files(w, source("", "file"))
			w.expect()
			w.expectVerdict("r", Held, ReasonMaxRemovals, "would be removed")
		},
		"outlast their source on a Node that is restored": func(w *world) {
			start(w)
			w.restart()
			w.node.Uid, w.facts.FeatureNamespaces = "restored", FeatureNamespaces{"vendor": ""}
			files(w, source("", "file"))
			w.expect("record")
		},
		"and through a rename": func(w *world) {
			start(w)
			w.facts.NodeFeatures = nil
			w.labelRule("new", relay)
			w.expect()
			delete(w.rules, "r")
			w.expect("record")
			w.wait(sourceGrace)
			w.expect("-label v.com/a, -label v.com/b")
		},
		"and a source that is cut short": func(w *world) {
			start(w)
			cut := source("vendor", "a")
			cut.Error, w.facts.NodeFeatures = "not a valid label", []*pb.FeatureSource{cut}
			w.expect()
			w.wait(sourceGrace)
			w.expect("-label v.com/b")
		},
		"stay while the folder cannot be listed, which is reported": func(w *world) {
			start(w)
			w.reportInventory(&pb.Inventory{Complete: true, Host: &pb.Host{}, FeatureFilesError: "more than 64 files"})
			w.expect()
			w.expectVerdict("r", Failed, ReasonInvalidFeatures, "more than 64 files")
		},
		"stay while the objects cannot be listed": func(w *world) {
			start(w)
			w.facts.NodeFeatures, w.facts.FeatureNamespaces = nil, FeatureNamespaces{"vendor": "forbidden"}
			w.wait(time.Hour)
			w.expect()
			w.expectVerdict("r", Unknown, "", "forbidden")
		},
		"are not spoilt by a bad file, which is reported": func(w *world) {
			start(w)
			files(w, &pb.FeatureSource{Name: "huge", Error: "too large"}, source("", "file", "more"))
			w.expect("+label v.com/more=v")
			w.expectVerdict("r", Failed, ReasonInvalidFeatures, `the feature file "huge": too large`)
		},
	})
}
