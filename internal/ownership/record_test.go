package ownership

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// storedVersion1 uses every field. Clusters store this format: never edit it, and keep it opening whole.
const storedVersion1 = `{"v":1,"node":"uid","accepted":"t","baseline":{"10de:2330":8},"rules":{` +
	`"DevicePool/p":{"keys":["annotation:example.com/a","resource:example.com/r"],"devices":["0000:1a:00.0"]},` +
	`"LabelRule/l":{"keys":["label:k"],"wrote":{"label:k":"4c94485e0c21"}},` +
	`"ReadinessRule/g":{"keys":["taint:example.com/t:NoSchedule"],"gate":{"uid":"u","passed":true,"boot":"b",` +
	`"reboot":{"staleUntil":"2030-01-01T00:00:00Z"},` +
	`"closed":{"since":"2030-01-01T00:00:01Z","reason":"check c failed","tripped":true,"presence":{"listed":{"10de:2330":8},"responding":{"10de:2330":7}}},` +
	`"basis":{"labels":{"k":"v"},"health":24}}}}}`

func TestVersion1OpensWhole(t *testing.T) {
	record, err := ParseRecord(storedVersion1)
	require.NoError(t, err)
	// Counts become devices with no address, and the score of health becomes a note that something may have been lost.
	migrated := strings.NewReplacer(
		`"v":1`, `"v":2`, `"baseline":{"10de:2330":8}`, `"devices":[{"model":"10de:2330","unplaced":8}]`, `"health":24`, `"lost":true`,
		`"presence":{"listed":{"10de:2330":8},"responding":{"10de:2330":7}}`,
		`"devices":[{"model":"10de:2330","unplaced":7},{"model":"10de:2330","unresponsive":true,"unplaced":1}]`,
	).Replace(storedVersion1)
	require.JSONEq(t, migrated, *record.Text())
	require.Equal(t, "4c94485e0c21", Digest("v"))
}

// storedVersion2 uses every field that version 2 adds. Clusters store this format: never edit it, and keep it opening whole.
const storedVersion2 = `{"v":2,"node":"uid","machine":{"systemUUID":"s","providerID":"p","machineID":"m"},` +
	`"devices":[{"model":"10de:2330","class":"0302","kind":"gpu","driver":"nvidia","at":"1b:00.0 0001:00:00.0"},` +
	`{"model":"15b3:1021","class":"0207","kind":"nic","interfaces":[{}],"ports":[{"up":true,"mbps":400000,"layer":"InfiniBand"}],"at":"0002:00:00.0"}],` +
	`"faults":{"boot":"b","logFrom":0,"list":[{"code":"HostMemoryErrors","severity":"Fatal","until":"2030-01-01T01:00:00Z"},` +
	`{"code":"Xid","number":79,"at":"0000:1b:00.0","severity":"Fatal","message":"m","line":9,"accepted":true,"acceptedAt":"2030-01-01T00:00:00Z"},` +
	`{"code":"PcieLinkNarrow","at":"0001:00:00.0","severity":"Degraded","width":4}]},` +
	`"rules":{"LabelRule/l":{"keys":["label:a","label:b"],"adopted":[1]},"ReadinessRule/g":{"condition":"Healthy","gate":{"uid":"u","passedChecks":"00","passedIn":"b","overridden":{"since":"2030-01-01T00:00:01Z","reason":"r"},"basis":{"lost":true},` +
	`"closed":{"since":"2030-01-01T00:00:01Z","reason":"r","slot":true,"manual":true,"suspects":["0002:00:00.0"],` +
	`"devices":[{"model":"10de:2330","unresponsive":true,"unplaced":1}]}}}},` +
	`"history":[{"rule":"ReadinessRule/g","since":"2029-01-01T00:00:00Z","until":"2029-01-02T00:00:00Z","reason":"r"}]}`

func TestVersion2OpensWhole(t *testing.T) {
	record, err := ParseRecord(storedVersion2)
	require.NoError(t, err)
	require.JSONEq(t, storedVersion2, *record.Text())
	require.Equal(t, "0000:1b:00.0", record.Baseline.Devices()[0].Address)
}

func TestAPoolsProfilesOpenWhole(t *testing.T) {
	const stored = `{"v":1,"node":"uid","rules":{"DevicePool/p":{"keys":["annotation:example.com/a"],"devices":["a","b","c"],` +
		`"profiles":[{"model":"1d0f:ec20","interfaces":1},{"model":"1d0f:efa1","kernelDriver":true}],"profileOf":[0,1,0],"list":"4c94485e0c21"}}}`
	record, err := ParseRecord(stored)
	require.NoError(t, err)
	require.JSONEq(t, strings.Replace(stored, `"v":1`, `"v":2`, 1), *record.Text())

	read, ena, efa := record.Rules["DevicePool/p"].Pool, Profile{Model: "1d0f:ec20", Interfaces: 1}, Profile{Model: "1d0f:efa1", KernelDriver: true}
	require.Equal(t, []Profile{ena, efa, ena}, []Profile{read.Profile(0), read.Profile(1), read.Profile(2)})
	written := read
	written.SetProfiles([]Profile{ena, efa, ena})
	require.Equal(t, read, written)
	written.SetProfiles([]Profile{ena, ena, ena})
	require.Equal(t, Pool{Devices: read.Devices, Profiles: []Profile{ena}, AnnotationDigest: read.AnnotationDigest}, written)
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		``:                  "unexpected end of JSON input",
		`null`:              "lacks its version",
		`{"v":1}`:           "lacks its version or its node",
		`{"v":3,"rules":7}`: "version 3, from a newer release",
		`{"v":2,"node":"u","devices":[{"unplaced":8192},{"at":"01:00.0"}]}`:                                             "its baseline is out of range",
		`{"v":2,"node":"u","history":[{},{},{},{},{},{}]}`:                                                              "its history is out of range",
		`{"v":2,"node":"u","history":[{"since":"2030-01-01T00:00:00+24:00"}]}`:                                          "its history is out of range",
		`{"v":2,"node":"u","faults":{"list":[{"until":"2030-01-01T00:00:00+24:00"}]}}`:                                  "its faults are out of range",
		`{"v":2,"node":"u","rules":{"ReadinessRule/x":{"keys":["condition:Ready"]}}}`:                                   `"condition:Ready" is not a key`,
		`{"v":1,"node":"u","baseline":{"a":999999999}}`:                                                                 "out of range",
		`{"v":1,"node":"u","rules":{"z":{},"x":{},"y":{}}}`:                                                             `"x" is not a rule`,
		`{"v":1,"node":"u","rules":{"LabelRule/x":{"keys":["cpu"]}}}`:                                                   `"cpu" is not a key`,
		`{"v":1,"node":"u","rules":{"LabelRule/x":{"keys":[":name"]}}}`:                                                 `":name" is not a key`,
		`{"v":1,"node":"u","rules":{"DevicePool/x":{"devices":["a","b"],"profiles":[{},{}],"profileOf":[0]}}}`:          "do not fit its devices",
		`{"v":1,"node":"u","rules":{"DevicePool/x":{"devices":["a","b"],"profiles":[{},{}],"profileOf":[0,2]}}}`:        "do not fit its devices",
		`{"v":1,"node":"u","rules":{"LabelRule/x":{"keys":[null]}}}`:                                                    "has an empty key",
		`{"v":1,"node":"u","rules":{"ReadinessRule/x":{"gate":{"closed":{"since":"2030-01-01T00:00:00+24:00"}}}}}`:      "a time that is out of range",
		`{"v":1,"node":"u","rules":{"ReadinessRule/x":{"gate":{"reboot":{"staleUntil":"2030-01-01T00:00:00-24:00"}}}}}`: "a time that is out of range",
	} {
		_, err := ParseRecord(text)
		require.ErrorContains(t, err, want, text)
	}
}
