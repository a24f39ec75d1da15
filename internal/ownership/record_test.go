package ownership

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// version1 uses every field. Clusters store this format: never edit it, and keep it opening whole.
const version1 = `{"v":1,"node":"uid","accepted":"t","baseline":{"10de:2330":8},"rules":{` +
	`"DevicePool/p":{"keys":["annotation:example.com/a","resource:example.com/r"],"devices":["0000:1a:00.0"]},` +
	`"LabelRule/l":{"keys":["label:k"],"wrote":{"label:k":"4c94485e0c21"}},` +
	`"ReadinessRule/g":{"keys":["taint:example.com/t:NoSchedule"],"gate":{"uid":"u","passed":true,"boot":"b",` +
	`"reboot":{"staleUntil":"2030-01-01T00:00:00Z"},` +
	`"closed":{"since":"2030-01-01T00:00:01Z","reason":"check c failed","tripped":true,"presence":{"listed":{"10de:2330":8},"responding":{"10de:2330":7}}},` +
	`"basis":{"labels":{"k":"v"},"health":24}}}}}`

func TestVersion1OpensWhole(t *testing.T) {
	record, err := ParseRecord(version1)
	require.NoError(t, err)
	require.JSONEq(t, version1, *record.Text())
	require.Equal(t, "4c94485e0c21", Digest("v"))
}

func TestAPoolsProfilesOpenWhole(t *testing.T) {
	const stored = `{"v":1,"node":"uid","rules":{"DevicePool/p":{"keys":["annotation:example.com/a"],"devices":["a","b","c"],` +
		`"profiles":[{"model":"1d0f:ec20","interfaces":1},{"model":"1d0f:efa1","kernelDriver":true}],"profileOf":[0,1,0],"list":"4c94485e0c21"}}}`
	record, err := ParseRecord(stored)
	require.NoError(t, err)
	require.JSONEq(t, stored, *record.Text())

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
		`{"v":2,"rules":7}`: "version 2, from a newer release",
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
