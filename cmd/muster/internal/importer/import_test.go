package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/manifest"
)

// run imports standard input, with a resource prefix that the flags can replace.
func run(input string, flags ...string) (stdout, stderr string, err error) {
	return runWith(input, append([]string{"--filename=-", "--resource-prefix=openshift.io"}, flags...)...)
}

func runWith(input string, flags ...string) (stdout, stderr string, err error) {
	var out, notes strings.Builder
	command := Command()
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetArgs(flags)
	command.SetIn(strings.NewReader(input))
	command.SetOut(&out)
	command.SetErr(&notes)
	err = command.Execute()
	return out.String(), notes.String(), err
}

func file(tb testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(tb, err)
	return string(text)
}

func objects(t *testing.T, text string) (parsed []map[string]any) {
	documents, err := (&manifest.Files{Paths: []string{"-"}}).Read(strings.NewReader(text))
	require.NoError(t, err)
	for _, document := range documents {
		parsed = append(parsed, document.Object)
	}
	return parsed
}

func TestEveryFieldIsCarriedOver(t *testing.T) {
	old := file(t, "old.yaml")
	for name, input := range map[string]string{
		"as written":           old,
		"as saved on Windows":  "\ufeff" + strings.ReplaceAll(old, "\n", "\r\n"),
		"with empty documents": "---\n# nothing\n---\n" + old + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, err := run(input, "--namespace=nodemuster")
			require.NoError(t, err)
			assert.Empty(t, stderr)
			assert.Equal(t, file(t, "new.yaml"), stdout)
		})
	}
}

func sriovNetwork(metadata, spec string) string {
	return "---\napiVersion: sriovnetwork.openshift.io/v1\nkind: SriovNetwork\nmetadata: {name: net, " + metadata + "}\nspec: {" + spec + "}\n"
}

func operatorNetwork(kind, spec string) string {
	return strings.Replace(sriovNetwork("", "resourceName: vfs, "+spec), "SriovNetwork", kind, 1)
}

func hostDeviceNetwork(spec string) string {
	return "apiVersion: mellanox.com/v1alpha1\nkind: HostDeviceNetwork\nmetadata: {name: net, namespace: operator}\nspec: {" + spec + "}\n"
}

const gpuNodes = "nodeSelector: {matchLabels: {pool: gpu}}, "

func rule(selector, mode, taint string) string {
	return "apiVersion: readiness.node.x-k8s.io/v1alpha1\nkind: NodeReadinessRule\nmetadata: {name: gate}\n" +
		"spec: {" + selector + "conditions: [{type: A, requiredStatus: 'True'}], enforcementMode: " + mode + ", taint: {key: readiness.k8s.io/a, " + taint + "}}\n"
}

func TestImport(t *testing.T) {
	const vfs = "resourceName: vfs, "
	for name, test := range map[string]struct {
		input, flags string
		// metadata and spec are what comes out, where the case is about them.
		metadata, spec, note string
	}{
		"the prefix can be given": {input: sriovNetwork("", vfs), flags: "--resource-prefix=example.com", spec: "resourceName: example.com/vfs, sriov: {}"},
		"so can takeOver and dryRun": {
			input: sriovNetwork("", vfs), flags: "--take-over --dry-run", spec: "resourceName: openshift.io/vfs, sriov: {}, takeOver: true, dryRun: true",
		},
		"empty text is unset": {input: sriovNetwork("", vfs+`ipam: "", metaPlugins: " ", logLevel: ""`), spec: "resourceName: openshift.io/vfs, sriov: {}"},
		"with no install named, a network goes to its attachment": {
			input:    sriovNetwork("namespace: operator", vfs+"networkNamespace: team-a"),
			metadata: "name: net, namespace: team-a", spec: "resourceName: openshift.io/vfs, sriov: {}", note: "becomes the network's own namespace, team-a",
		},
		"what the API server added is left behind": {
			input: sriovNetwork(`uid: u, resourceVersion: "1", generation: 2, finalizers: [f], annotations: {a: b, kubectl.kubernetes.io/last-applied-configuration: "{}"}`, vfs) +
				"status: {conditions: []}\n",
			metadata: "name: net, annotations: {a: b}",
		},
		"an owner is named": {input: sriovNetwork("ownerReferences: [{name: o}]", vfs), metadata: "name: net", note: "metadata.ownerReferences is dropped"},
		"an unknown field makes a dry run": {
			input: sriovNetwork("", vfs+"VLAN: 7"), spec: "resourceName: openshift.io/vfs, sriov: {}, dryRun: true", note: "spec.VLAN has no counterpart",
		},
		"bootstrap markers are named": {input: rule(gpuNodes, "bootstrap-only", "effect: NoSchedule"), note: "bootstrap markers do not carry over"},
		"so is the cap on NoExecute":  {input: rule(gpuNodes, "continuous", "effect: NoExecute"), note: "at most 10% of the nodes"},
		"so is an empty selector":     {input: rule("nodeSelector: {matchLabels: {}}, ", "continuous", "effect: NoSchedule"), note: "gates every node"},

		"an OVS vlan is kept": {input: operatorNetwork("OVSNetwork", "vlan: 7"), spec: "resourceName: openshift.io/vfs, ovs: {vlan: 7}"},
		"an OVS vlan of 0 stays a trunk of every VLAN": {
			input: operatorNetwork("OVSNetwork", "vlan: 0"), spec: "resourceName: openshift.io/vfs, ovs: {}", note: "a trunk of every VLAN, and it stays one",
		},
		"a vlan beside a trunk is dropped": {
			input: operatorNetwork("OVSNetwork", "vlan: 7, trunk: [{id: 8}]"), spec: "resourceName: openshift.io/vfs, ovs: {trunk: [{id: 8}]}", note: "ignores it beside spec.trunk",
		},
		"so is a range that starts at 0": {
			input: operatorNetwork("OVSNetwork", "trunk: [{minID: 0, maxID: 5}, {id: 8, minID: 0, maxID: 6}, {minID: 1, maxID: 2}]"),
			spec:  "resourceName: openshift.io/vfs, ovs: {trunk: [{id: 8}, {minID: 1, maxID: 2}]}", note: "the range in spec.trunk[1] is dropped",
		},
		"a pkey, which the operator does not have, does not take effect": {
			input: operatorNetwork("SriovIBNetwork", `pkey: "0x12"`), spec: "resourceName: openshift.io/vfs, infiniband: {}, dryRun: true", note: "spec.pkey has no counterpart",
		},

		"a HostDeviceNetwork always has NVIDIA's prefix": {
			input:    hostDeviceNetwork(`resourceName: rails, networkNamespace: team-a, ipam: '{"type": "static"}', metaPlugins: '{"type": "sbr"}'`),
			metadata: "name: net, namespace: team-a",
			spec:     "resourceName: nvidia.com/rails, hostDevice: {}, ipam: {type: static}, metaPlugins: [{type: sbr}]", note: "from 0.3.1 to 1.0.0",
		},
		"it can go to the install's namespace": {
			input: hostDeviceNetwork("resourceName: nvidia.com/rails, networkNamespace: team-a"), flags: "--namespace=nodemuster",
			metadata: "name: net, namespace: nodemuster", spec: "resourceName: nvidia.com/rails, hostDevice: {}, networkNamespace: team-a", note: "cniVersion",
		},
		"its own namespace means nothing": {input: hostDeviceNetwork("resourceName: rails"), metadata: "name: net", note: "spec.networkNamespace is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, err := run(test.input, strings.Fields(test.flags)...)
			require.NoError(t, err)
			got := objects(t, stdout)
			require.Len(t, got, 1)
			for field, want := range map[string]string{"metadata": test.metadata, "spec": test.spec} {
				if want != "" {
					assert.Equal(t, objects(t, "apiVersion: v1\nkind: Want\nwant: {"+want+"}")[0]["want"], got[0][field])
				}
			}
			assert.Equal(t, test.note == "", stderr == "", stderr)
			assert.Contains(t, stderr, test.note)
			assert.Contains(t, stdout, test.note)
		})
	}
}

func TestAFaultIsNamedAndCostsOnlyItsDocument(t *testing.T) {
	for spec, want := range map[string]string{
		`vlan: 1`:                                    "spec.resourceName is missing",
		`resourceName: a, spoofChk: on`:              "spoofChk must be text: put it in quotes",
		`resourceName: a, vlan: "100"`:               "vlan cannot be a JSON string",
		`resourceName: a, ipam: {type: dhcp}`:        "ipam cannot be a JSON object",
		`resourceName: a, ipam: '{"type": dhcp}'`:    "the JSON in spec.ipam: invalid character 'd' looking for beginning of value",
		`resourceName: a, capabilities: '{"mac":1}'`: "the JSON in spec.capabilities: it cannot be a JSON number",
		`resourceName: a, metaPlugins: '[{}]'`:       "the JSON in spec.metaPlugins: it cannot be a JSON array",
		`resourceName: a, vlanQoS: 1`:                "it would make an invalid policy: DeviceNetwork/net: spec.sriov: Invalid value: vlanQoS and 802.1ad need a vlan",
		`resourceName: a, ipam: '{"subnet": "x"}'`:   "it would make an invalid policy: ipam has no type, so pods would get no address",
		`resourceName: b`:                            "it would replace the DeviceNetwork net made from standard input, document 1",
	} {
		stdout, _, err := run(sriovNetwork("", "resourceName: a") + sriovNetwork("", spec))
		require.EqualError(t, err, "standard input, document 2: SriovNetwork net: "+want)
		assert.Len(t, objects(t, stdout), 1)
	}
}

func TestNothingIsGuessed(t *testing.T) {
	for name, test := range map[string]struct{ input, want string }{
		"a resource prefix": {sriovNetwork("", "resourceName: vfs"), "set --resource-prefix"},
		"a rule's nodes":    {rule("", "continuous", "effect: NoSchedule"), "spec.nodeSelector is missing: add one, or write `nodeSelector: {}`"},
		"a trunk's VLANs":   {operatorNetwork("OVSNetwork", "trunk: [{minID: 0, maxID: 5}]"), "finds no VLAN in spec.trunk"},
		"an apiVersion":     {"kind: SriovNetwork\nmetadata: {name: net}", `apiVersion must be sriovnetwork.openshift.io/v1, not ""`},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, _, err := runWith(test.input, "--filename=-")
			require.ErrorContains(t, err, test.want)
			assert.Empty(t, stdout)
		})
	}
}

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	dir := t.TempDir()
	save := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	save("kustomization.yaml", "resources: [network.yaml]")
	save("network.yaml", sriovNetwork("", "resourceName: example.com/vfs"))
	save("patch.yaml", "- {op: remove, path: /spec/vlan}")
	stdout, stderr, err := runWith("", "--filename="+dir)
	require.NoError(t, err)
	assert.Len(t, objects(t, stdout), 1)
	assert.Contains(t, stderr, "kustomization.yaml, document 1 is skipped: a kustomization's namespace and patches are not applied")
	assert.Contains(t, stderr, "patch.yaml, document 1 is skipped: it has no kind")

	save("a-template.yaml", "name: {{ .Values.name }}-a")
	again, _, err := runWith("", "--filename="+dir)
	require.ErrorContains(t, err, "a-template.yaml, document 1: ")
	assert.Equal(t, stdout, again)
}

func TestOtherKindsAreNamed(t *testing.T) {
	_, stderr, err := run("apiVersion: sriovnetwork.openshift.io/v1\nkind: SriovNetworkNodePolicy\nmetadata: {name: \"a\\e[2J\"}\n")
	require.EqualError(t, err, "the files contain nothing to import")
	assert.Contains(t, stderr, `standard input, document 1: SriovNetworkNodePolicy a\x1b[2J is skipped`)
}

func TestTheTableSumsUp(t *testing.T) {
	stdout, _, err := run(sriovNetwork("namespace: a", "resourceName: a, extra: 1"), "--output=table")
	require.NoError(t, err)
	assert.Equal(t, "KIND           NAMESPACE  NAME  NOTES\nDeviceNetwork  a          net   1\n", stdout)
}

// Whatever goes in, what comes out is policies alone, and the YAML, comments and all, says what the JSON does.
func FuzzImport(f *testing.F) {
	for document := range strings.SplitSeq(file(f, "old.yaml"), "---\n") {
		f.Add(document)
	}
	f.Add(sriovNetwork("", `resourceName: a, "x\n---\nkind: Pod": 1, metaPlugins: '{"type": "a", "n": 1e3, "s": "\\u2028: no"}'`))
	f.Fuzz(func(t *testing.T, input string) {
		asYAML, _, yamlErr := run(input)
		asJSON, _, jsonErr := run(input, "--output=json")
		require.Equal(t, jsonErr == nil, yamlErr == nil, "%v, but %v", jsonErr, yamlErr)
		policies := objects(t, asYAML)
		require.Equal(t, objects(t, asJSON), policies)
		for _, policy := range policies {
			require.Equal(t, "nodemuster.io/v1alpha1", policy["apiVersion"])
		}
	})
}
