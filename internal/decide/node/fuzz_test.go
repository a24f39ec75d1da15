package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// FuzzRecord puts any text in the record of a node that has keys of every sort.
func FuzzRecord(f *testing.F) {
	for _, seed := range []string{
		``, `null`, `{"v":3}`, `{"v":1,"node":"uid","rules":{"LabelRule/r":{"keys":["label:gpus"]`,
		`{"v":1,"node":"uid","baseline":{"10de:2330":2},"rules":{` +
			`"LabelRule/r":{"keys":["label:gpus"],"wrote":{"label:gpus":"00"}},"LabelRule/gone":{"keys":["label:old","annotation:old"]},` +
			`"DevicePool/p":{"keys":["resource:example.com/nics"],"devices":["0000:03:00.0"]},` +
			`"ReadinessRule/g":{"keys":["taint:example.com/gate:NoSchedule"],"gate":{"uid":"u","passed":true,"boot":"b","reboot":{},` +
			`"closed":{"since":"2030-01-01T00:00:01Z","reason":"r","tripped":true,"presence":{"listed":{"10de:2330":2}}},"basis":{"labels":{"gpus":"2"},"health":9}}}}}`,
		`{"v":1,"node":"uid","rules":{"ReadinessRule/g":{"gate":{"closed":{"since":"2030-01-01T00:00:00+01:30","presence":{"listed":{}}},"basis":{"labels":{},"health":9}}}}}`,
		`{"v":1,"node":"uid","rules":{"DevicePool/p":{"keys":["resource:example.com/nics"],"devices":["0000:03:00.0","0000:03:00.0"],` +
			`"profiles":[{"model":"15b3:1021","interfaces":-1},{"kernelDriver":true}],"profileOf":[1,0],"list":"00"}}}`,
		`{"v":2,"node":"uid","machine":{"systemUUID":"s"},"devices":[{"model":"10de:2330","kind":"gpu","driver":"nvidia","at":"01:00.0 02:00.0"},` +
			`{"model":"15b3:1021","kind":"nic","ports":[{"up":true,"mbps":400000}],"unplaced":2}],` +
			`"faults":{"boot":"boot-1","logFrom":3,"list":[{"code":"Xid","number":79,"at":"0000:01:00.0","severity":"Fatal","line":9,"accepted":true}]},` +
			`"rules":{"ReadinessRule/g":{"condition":"C","gate":{"closed":{"since":"2030-01-01T00:00:00Z","manual":true,"suspects":["x"],"devices":[{"model":"a:b","unplaced":1}]}}}},` +
			`"history":[{"rule":"ReadinessRule/g"}]}`,
		`{"v":1,"node":"uid","rules":{"LabelRule/r":{"keys":["label:gpus","label:gpus"]},"LabelRule/e":{},"ReadinessRule/x":{"keys":["taint:example.com/gate"]}}}`,
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, reported bool) {
		w := newWorld(t)
		w.labelRule("r", countGPUs)
		w.pool("p", `select: has(device.nic), resourceName: example.com/nics`)
		w.gate("g", wholeOnLabel)
		if reported {
			w.report(gpu(1), nic(3))
		}
		w.taint()
		w.node.Labels["gpus"], w.node.Labels["old"], w.node.Annotations["old"], w.node.Resources["example.com/nics"] = "2", "v", "v", "1"
		w.node.Annotations[ownership.RecordAnnotation] = text

		if _, err := ownership.ParseRecord(text); err != nil {
			w.expect()
			w.expectVerdict("r", Failed, ReasonDamagedRecord, err.Error())
			return
		}
		// One that can be read may say anything, but must lead to patches that end, and leave a record that can be read.
		for range 2 {
			for _, step := range w.decide().Action().GetSteps() {
				require.NotEmpty(t, step.GetChanges())
				w.apply(step)
				require.NoError(t, NewNode(w.node, nil).RecordErr)
			}
		}
		w.expect()
	})
}
