package chart

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// everything turns on every object that the chart can render.
const everything = `
openshift: true
provisioner: {enabled: true}
networkPolicy: {enabled: true}
monitoring: {serviceMonitor: true, prometheusRule: true, dashboard: true}
tls: {source: cert-manager, caBundle: ` + pemText + `, issuerRef: {name: internal}}
viewers: [{kind: User, name: viewer}]
`

func TestCommonLabelsReachEveryObjectAndPodButNoSelector(t *testing.T) {
	objects := render(t, everything+`commonLabels: {team: "007"}`+"\n"+`commonAnnotations: {note: "a: b\n# c"}`)
	for name, object := range objects {
		assert.Equal(t, "007", object.Metadata.Labels["team"], name)
		assert.Equal(t, "a: b\n# c", object.Metadata.Annotations["note"], name)
	}
	for _, component := range allComponents {
		workload := decode[appsv1.Deployment](t, objects, workloadName(component))
		assert.Equal(t, "007", workload.Spec.Template.Labels["team"], component)
		// A selector cannot be changed, so a label there would make the next upgrade fail.
		assert.NotContains(t, workload.Spec.Selector.MatchLabels, "team", component)
	}
}

func TestTheProgramsKnowEveryFlagThatTheChartPasses(t *testing.T) {
	objects := render(t, everything, "--set=probe.kernelLog=true,executor.aws.enabled=true")
	for _, component := range allComponents {
		help, err := new(testenv.Cluster).Exec(t.Context(), "", testenv.Binary("muster-"+component), "--help")
		require.NoError(t, err)
		for _, arg := range objects.args(component) {
			flag, _, _ := strings.Cut(arg, "=")
			assert.Contains(t, help, "  "+flag+" ", component)
		}
	}
}

func TestAServicesValuesReachItsPodAndNoOther(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	before := render(t, "provisioner: {enabled: true}")
	for _, component := range allComponents {
		t.Run(component, func(t *testing.T) {
			objects := render(t, fmt.Sprintf(`
global: {clusterName: prod}
enabled: true
%s:
  image: {repository: example.com/mirror, tag: v9, digest: %q}
  priorityClassName: ""
  nodeSelector: {pool: gpu}
  tolerations: [{key: example.com/own, operator: Exists}]
  podLabels: {tier: "true"}
  podAnnotations: {note: "1"}
  podSecurityContext: {fsGroup: 1000690000}
  serviceAccount: {annotations: {role: admin}}
  extraArgs: ["--flag=a: b"]
  extraEnv: [{name: EXTRA, value: "no"}]
  extraVolumes: [{name: extra, emptyDir: {}}]
  extraVolumeMounts: [{name: extra, mountPath: /extra}]
`, component, digest), "--set=provisioner.enabled=true")

			want := before[workloadName(component)].Spec.Template
			want = *want.DeepCopy()
			pod, container := &want.Spec, &want.Spec.Containers[0]
			container.Image = "example.com/mirror:v9@" + digest
			pod.PriorityClassName = ""
			pod.NodeSelector["pool"] = "gpu"
			pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: "example.com/own", Operator: corev1.TolerationOpExists})
			want.Labels["tier"], want.Annotations = "true", map[string]string{"note": "1"}
			pod.SecurityContext.FSGroup = new(int64(1000690000))
			container.Args = append(container.Args, "--flag=a: b")
			container.Env = append(container.Env, corev1.EnvVar{Name: "EXTRA", Value: "no"})
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "extra", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "extra", MountPath: "/extra"})
			assert.Equal(t, want, objects[workloadName(component)].Spec.Template)
			assert.Equal(t, map[string]string{"role": "admin"}, objects["ServiceAccount/nodemuster-"+component].Metadata.Annotations)
			assert.NotContains(t, objects, "ResourceQuota/nodemuster-"+component)

			for name, object := range objects {
				if object.Metadata.Name != "nodemuster-"+component {
					assert.Equal(t, before[name], object, name)
				}
			}
		})
	}
}

func TestUpdateStrategies(t *testing.T) {
	objects := render(t, `
probe: {updateStrategy: {rollingUpdate: {maxUnavailable: 3}}}
provisioner: {enabled: true, updateStrategy: OnDelete}
planner: {updateStrategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}}
executor: {updateStrategy: {type: Recreate}}
`)
	number := func(n int32) *intstr.IntOrString { return new(intstr.FromInt32(n)) }
	for component, want := range map[string]appsv1.DaemonSetUpdateStrategy{
		"probe":       {Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: number(3)}},
		"provisioner": {Type: "OnDelete"},
	} {
		assert.Equal(t, want, decode[appsv1.DaemonSet](t, objects, workloadName(component)).Spec.UpdateStrategy, component)
	}
	for component, want := range map[string]appsv1.DeploymentStrategy{
		"planner":  {Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: number(1), MaxSurge: number(0)}},
		"executor": {Type: "Recreate"},
	} {
		assert.Equal(t, want, decode[appsv1.Deployment](t, objects, workloadName(component)).Spec.Strategy, component)
	}
}

func TestAWSIsGrantedOnlyOnRequest(t *testing.T) {
	without, with := render(t, "executor: {aws: {region: eu-west-1}}"), render(t, "executor: {aws: {enabled: true, region: eu-west-1}}")
	clusterID := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces"}, ResourceNames: []string{"kube-system"}, Verbs: []string{"get"}}

	assert.Empty(t, without.pod("executor").Containers[0].Env)
	assert.NotContains(t, without["ClusterRole/nodemuster-executor"].Rules, clusterID)

	assert.Contains(t, with.args("planner"), "--aws")
	assert.Contains(t, with.args("executor"), "--aws")
	assert.Equal(t, []corev1.EnvVar{{Name: "AWS_REGION", Value: "eu-west-1"}}, with.pod("executor").Containers[0].Env)
	assert.Contains(t, with["ClusterRole/nodemuster-executor"].Rules, clusterID)
}
