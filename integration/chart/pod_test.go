package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// runPod stands in for the kubelet of a node. It runs a component's program with the arguments, the volumes and the
// account of its pod. The flags come last, and must move its ports to loopback.
func runPod(t *testing.T, c *testenv.Cluster, objects release, component, node string, flags ...string) *testenv.Process {
	t.Helper()
	pod := objects.pod(component)
	replacements := []string{"$(NODE_NAME)", node}
	for _, volume := range pod.Volumes {
		for _, mount := range pod.Containers[0].VolumeMounts {
			if mount.Name == volume.Name && volume.HostPath == nil {
				replacements = append(replacements, mount.MountPath, writeVolume(t, c, volume, pod.ServiceAccountName, node))
			}
		}
	}
	var args []string
	for _, arg := range objects.args(component) {
		args = append(args, strings.NewReplacer(replacements...).Replace(arg))
	}
	if *pod.AutomountServiceAccountToken {
		args = append(args, "--kubeconfig="+c.KubeconfigFor(&api.AuthInfo{Token: c.Token(pod.ServiceAccountName, "", "")}))
	}
	args = append(args, "--metrics-listen="+testenv.FreeAddress())
	return c.Run(testenv.Binary("muster-"+component), append(args, flags...)...)
}

// writeVolume returns a folder with the files of a Secret or a projected volume.
func writeVolume(t *testing.T, c *testenv.Cluster, volume corev1.Volume, account, node string) string {
	t.Helper()
	folder := t.TempDir()
	write := func(name, content string) {
		require.NotEmpty(t, content, "%s in the volume %s", name, volume.Name)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	if volume.Secret != nil {
		secret, err := c.Client.CoreV1().Secrets(testenv.Namespace).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
		require.NoError(t, err)
		for name, content := range secret.Data {
			write(name, string(content))
		}
		return folder
	}
	for _, source := range volume.Projected.Sources {
		if token := source.ServiceAccountToken; token != nil {
			write(token.Path, c.Token(account, token.Audience, node))
			continue
		}
		configMap, err := c.Client.CoreV1().ConfigMaps(testenv.Namespace).Get(t.Context(), source.ConfigMap.Name, metav1.GetOptions{})
		require.NoError(t, err)
		for _, item := range source.ConfigMap.Items {
			write(item.Path, configMap.Data[item.Key])
		}
	}
	return folder
}
