package network

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/containernetworking/cni/libcni"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

func spec(t require.TestingT, text string) (parsed v1alpha1.DeviceNetworkSpec) {
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), &parsed))
	return parsed
}

func TestRender(t *testing.T) {
	for name, test := range map[string]struct{ spec, want string }{
		"an empty sriov still has vlan, vlanQoS and ipam": {
			`sriov: {}`,
			`"type": "sriov", "vlan": 0, "vlanQoS": 0, "ipam": {}`,
		},
		"sriov renames its fields": {
			`sriov: {vlan: 100, vlanQoS: 5, vlanProto: 802.1ad, spoofChk: "on", trust: "off", linkState: enable,
			 minTxRate: 10, maxTxRate: 20, logLevel: debug, logFile: /var/log/sriov.log}`,
			`"type": "sriov", "vlan": 100, "vlanQoS": 5, "vlanProto": "802.1ad", "spoofchk": "on", "trust": "off", "link_state": "enable",
			 "min_tx_rate": 10, "max_tx_rate": 20, "logLevel": "debug", "logFile": "/var/log/sriov.log", "ipam": {}`,
		},
		"a rate of 0 is written": {
			`sriov: {minTxRate: 0, maxTxRate: 0}`,
			`"type": "sriov", "vlan": 0, "vlanQoS": 0, "min_tx_rate": 0, "max_tx_rate": 0, "ipam": {}`,
		},
		"infiniband is ib-sriov": {
			`infiniband: {linkState: auto}, capabilities: {infinibandGUID: true}, ipam: {type: whereabouts, range: 192.0.2.0/24}`,
			`"type": "ib-sriov", "link_state": "auto", "capabilities": {"infinibandGUID": true}, "ipam": {"type": "whereabouts", "range": "192.0.2.0/24"}`,
		},
		"ovs leaves out what is unset":                                    {`ovs: {}`, `"type": "ovs", "ipam": {}`},
		"an ovs vlan of 0 is written, since no vlan means a trunk of all": {`ovs: {vlan: 0}`, `"type": "ovs", "vlan": 0, "ipam": {}`},
		"but not beside a trunk":                                          {`ovs: {vlan: 0, trunk: [{id: 5}]}`, `"type": "ovs", "trunk": [{"id": 5}], "ipam": {}`},
		"infiniband has a partition and isolation": {
			`infiniband: {pkey: "0x12", ibKubernetesEnabled: true, rdmaIsolation: true}`,
			`"type": "ib-sriov", "pkey": "0x12", "ibKubernetesEnabled": true, "rdmaIsolation": true, "ipam": {}`,
		},
		"ovs has trunks": {
			`ovs: {bridge: br0, vlan: 4095, mtu: 9000, trunk: [{id: 0}, {minID: 10, maxID: 20}], interfaceType: dpdk}`,
			`"type": "ovs", "bridge": "br0", "vlan": 4095, "mtu": 9000, "trunk": [{"id": 0}, {"minID": 10, "maxID": 20}], "interface_type": "dpdk", "ipam": {}`,
		},
		"a host device may be named":     {`hostDevice: {device: eth1}`, `"type": "host-device", "device": "eth1", "ipam": {}`},
		"a host device may be addressed": {`hostDevice: {pciAddress: "0000:1a:00.0"}`, `"type": "host-device", "pciBusID": "0000:1a:00.0", "ipam": {}`},
		"meta plugins follow the main one, in order": {
			`hostDevice: {}, capabilities: {ips: true}, metaPlugins: [{type: tuning, sysctl: {a: "1"}}, {type: vrf, table: 9007199254740993}]`,
			`"plugins": [{"type": "host-device", "capabilities": {"ips": true}, "ipam": {}},
			 {"type": "tuning", "sysctl": {"a": "1"}}, {"type": "vrf", "table": 9007199254740993}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Render("net", new(spec(t, test.spec)))
			require.NoError(t, err)
			assert.JSONEq(t, `{"cniVersion": "1.0.0", "name": "net", `+test.want+`}`, got)
			assert.Equal(t, strings.Contains(test.want, "9007199254740993"), strings.Contains(got, "9007199254740993"), "a large number keeps its digits")
		})
	}
}

func TestRenderRefuses(t *testing.T) {
	for name, test := range map[string]struct{ spec, want string }{
		"no type":                        {``, "set exactly one of"},
		"two types":                      {`sriov: {}, ovs: {}`, "set exactly one of"},
		"ipam without a type":            {`sriov: {}, ipam: {subnet: 192.0.2.0/24}`, "ipam has no type"},
		"ipam whose type is not text":    {`sriov: {}, ipam: {type: 5}`, "ipam has no type"},
		"a meta plugin without a type":   {`sriov: {}, metaPlugins: [{mtu: 9000}]`, "missing 'type'"},
		"what the CNI parser refuses":    {`sriov: {}, metaPlugins: [{type: tuning, capabilities: [mac]}]`, "failed to parse plugin config 1"},
		"a configuration over the limit": {`sriov: {logFile: ` + strings.Repeat("x", maxConfig) + `}`, "the limit is 256 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Render("net", new(spec(t, test.spec)))
			require.ErrorContains(t, err, test.want)
		})
	}
}

func TestAnyTextSurvivesRendering(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + ` "a b", 'c' \ {{.}}`
		config, err := Render("net", &v1alpha1.DeviceNetworkSpec{
			SRIOV:       &v1alpha1.SRIOV{LogFile: text},
			IPAM:        &v1alpha1.IPAM{Type: "static", Settings: map[string]any{"note": text}},
			MetaPlugins: []v1alpha1.MetaPlugin{{Type: "tuning", Settings: map[string]any{"logFile": text}}},
		})
		require.NoError(t, err)
		list, err := libcni.NetworkConfFromBytes([]byte(config))
		require.NoError(t, err)
		require.Len(t, list.Plugins, 2)
		var main, meta struct {
			LogFile string
			IPAM    struct{ Note string }
		}
		require.NoError(t, json.Unmarshal(list.Plugins[0].Bytes, &main))
		require.NoError(t, json.Unmarshal(list.Plugins[1].Bytes, &meta))
		assert.Equal(t, []string{text, text, text}, []string{main.LogFile, main.IPAM.Note, meta.LogFile})
	})
}
