package chart

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestMonitoring(t *testing.T) {
	objects := render(t, "monitoring: {serviceMonitor: true, prometheusRule: true, dashboard: true, tokenSecret: scraper, labels: {release: prometheus}}")
	const dashboard = "ConfigMap/nodemuster-dashboard"
	for _, name := range []string{"ServiceMonitor/nodemuster-planner", "ServiceMonitor/nodemuster-executor", "PrometheusRule/nodemuster-planner", dashboard} {
		assert.Equal(t, "prometheus", objects[name].Metadata.Labels["release"], name)
	}

	file, err := os.ReadFile(filepath.Join(testenv.Chart(), "dashboard.json"))
	require.NoError(t, err)
	assert.JSONEq(t, string(file), objects[dashboard].Data["nodemuster.json"])
	assert.Equal(t, "1", objects[dashboard].Metadata.Labels["grafana_dashboard"])

	type endpoint struct {
		BearerTokenFile string
		Authorization   struct{ Credentials corev1.SecretKeySelector }
	}
	endpoints := decode[struct {
		Spec struct{ Endpoints []endpoint }
	}](t, objects, "ServiceMonitor/nodemuster-planner").Spec.Endpoints
	require.Len(t, endpoints, 1)
	assert.Equal(t, "scraper", endpoints[0].Authorization.Credentials.Name)
	assert.Empty(t, endpoints[0].BearerTokenFile, "OpenShift ignores a ServiceMonitor that names a file")
}

func TestAlertsNameRealMetrics(t *testing.T) {
	alerts, err := os.ReadFile(filepath.Join(testenv.Chart(), "alerts.yaml"))
	require.NoError(t, err)
	reference, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "reference", "metrics.md"))
	require.NoError(t, err)
	names := regexp.MustCompile(`nodemuster_\w+`).FindAllString(string(alerts), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, string(reference), "`"+name+"`")
	}
}
