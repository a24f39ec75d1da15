package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestItRendersTheSameTwice(t *testing.T) {
	first, err := template(t, "{}")
	require.NoError(t, err)
	second, err := template(t, "{}")
	require.NoError(t, err)
	assert.Equal(t, first, second)
	assert.NotContains(t, first, "apiVersion: nodemuster.io", "no policy is installed")
}

func TestDefaultsAreLockedDown(t *testing.T) {
	objects := render(t, "{}")
	for _, component := range components {
		pod := objects.pod(component)
		container := pod.Containers[0]
		assert.True(t, *pod.SecurityContext.RunAsNonRoot, component)
		assert.Equal(t, &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		}, container.SecurityContext, component)
		assert.NotNil(t, container.LivenessProbe, component)
		assert.NotNil(t, container.ReadinessProbe, component)
		assert.Len(t, container.Resources.Requests, 2, component)
		assert.Equal(t, component == "probe", pod.HostNetwork, component)
		assert.NotContains(t, container.Args, "--insecure", component)
		assert.NotContains(t, container.Args, "--aws", component)
		for _, mount := range container.VolumeMounts {
			assert.True(t, mount.ReadOnly, mount.Name)
		}
	}
	for name, role := range objects {
		assert.NotContains(t, name, "provisioner")
		for _, rule := range role.Rules {
			assert.NotContains(t, slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), "*", name)
		}
	}
	assert.Contains(t, objects.args("executor"), "--allowed-domains="+strings.Join(ownership.DefaultAllowedDomains(), ","))
}

func TestCleanupRemovedNodes(t *testing.T) {
	for _, mode := range []string{"true", "false", "auto"} {
		for _, written := range []string{mode, `"` + mode + `"`} {
			assert.Contains(t, render(t, "cleanupRemovedNodes: "+written).args("planner"), "--cleanup-removed-nodes="+mode)
		}
	}
}

func TestGrantingVolumesLetsTheExecutorSeeWhoUsesThem(t *testing.T) {
	reads := []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"persistentvolumeclaims"}, Verbs: []string{"get"}},
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}},
	}
	executorRules := func(group string) []rbacv1.PolicyRule {
		return render(t, `cleanupKinds: [{apiGroup: "`+group+`", resource: persistentvolumes}]`)["ClusterRole/nodemuster-executor"].Rules
	}
	assert.Subset(t, executorRules(""), reads)
	for _, rule := range reads {
		assert.NotContains(t, executorRules("example.com"), rule)
	}
}

func TestMistakesFailTheInstall(t *testing.T) {
	for values, complaint := range map[string]string{
		`cleanupRemovedNodes: flase`:                                    "cleanupRemovedNodes",
		`cleanupRemovedNodes: ""`:                                       "cleanupRemovedNodes",
		`cleanupRemovedNodes: 0`:                                        "cleanupRemovedNodes",
		`cleanupRemoveNodes: false`:                                     "cleanupRemoveNodes",
		`planner: {tolerations: [{key: k, efect: NoSchedule}]}`:         "efect",
		`planner: {replica: 3}`:                                         "replica",
		`cleanupKinds: [{apiGroup: "", resource: "*"}]`:                 "resource",
		`cleanupKinds: [{apiGroup: "", resource: nodes}]`:               "nodes are never cleaned up",
		`tls: {source: secrets}`:                                        "tls.caBundle is needed",
		`tls: {source: secrets, caBundle: ` + pemText + ` PRIVATE KEY}`: "contains a private key",
		`tls: {issuerRef: {name: a}}`:                                   "no effect while tls.source is builtin",
		`tls: {source: cert-manager, caBundle: ` + pemText + `}`:        "tls.issuerRef.name is needed",

		`commonLabels: {app.kubernetes.io/name: other}`:              "the chart sets the label app.kubernetes.io/name itself",
		`probe: {podLabels: {app.kubernetes.io/component: planner}}`: "the chart sets the label app.kubernetes.io/component itself",
		`probe: {image: {digest: latest}}`:                           "digest",
		`probe: {extraEnv: [{name: A, valu: b}]}`:                    "valu",
		`probe: {updateStrategy: Recreate}`:                          "updateStrategy",
		`probe: {updateStrategy: {rollingUpdate: {maxSurge: 1}}}`:    "maxSurge",
		`planner: {updateStrategy: {type: OnDelete}}`:                "updateStrategy",
		`executor: {aws: {enabled: true, region: us-east-1a}}`:       "region",
		`networkPolicy: {enabled: true, apiServerPorts: []}`:         "apiServerPorts",
		`provisioner: {enabled: true, metricsPort: 9741}`:            "must differ from the probe's ports",
		`provisioner: {enabled: true, metricsPort: null}`:            "pass --reset-then-reuse-values instead",
		`{provisioner: {enabled: true}, planner: {enabled: false}}`:  "the provisioner needs a planner",
	} {
		_, err := template(t, values)
		assert.ErrorContains(t, err, complaint, values)
	}
}

const pemText = "-----BEGIN CERTIFICATE-----"

func TestEachServiceInstallsAlone(t *testing.T) {
	alone := map[string]release{
		"probe":    render(t, "{planner: {enabled: false}, executor: {enabled: false}}"),
		"planner":  render(t, "{probe: {enabled: false}, executor: {enabled: false}}"),
		"executor": render(t, "{probe: {enabled: false}, planner: {enabled: false}}"),
	}
	owners := map[string]string{}
	for component, objects := range alone {
		flags := strings.Join(objects.args(component), " ")
		assert.NotContains(t, flags, "--planner=")
		assert.NotContains(t, flags, "--executor=")
		for name := range objects {
			assert.Empty(t, owners[name], "%s is also in the %s's release", name, component)
			owners[name] = component
		}
	}
	assert.Len(t, owners, len(render(t, "{}")), "together they are the whole")
	for _, rule := range alone["planner"]["Role/nodemuster-planner"].Rules {
		assert.NotContains(t, rule.Resources, "leases")
	}
}

func TestOtherSourcesOfCertificates(t *testing.T) {
	for source, values := range map[string]string{
		"secrets":      "tls: {source: secrets, caBundle: " + pemText + "}",
		"cert-manager": "tls: {source: cert-manager, caBundle: " + pemText + ", issuerRef: {name: internal}}",
	} {
		objects := render(t, values)
		for _, component := range []string{"planner", "executor"} {
			name := "nodemuster-" + component
			assert.Contains(t, objects.pod(component).Volumes,
				corev1.Volume{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name + "-tls"}}})
			assert.Contains(t, objects.args(component), "--tls-cert-file=/run/nodemuster/tls/tls.crt")
			assert.Equal(t, pemText, objects["ConfigMap/"+name+"-ca"].Data["ca.crt"])
			assert.NotContains(t, objects, "Secret/"+name+"-ca")
			_, requested := objects["Certificate/"+name]
			assert.Equal(t, source == "cert-manager", requested)
		}
	}
}
