//go:build prometheus

// Package dashboard runs the Grafana dashboard's queries on a real Prometheus that scrapes the demo.
package dashboard

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

type panel struct {
	Type, Title string
	Targets     []struct{ Expr, LegendFormat string }
}

func readPanels(t *testing.T) []panel {
	text, err := os.ReadFile(filepath.Join(testenv.Chart(), "dashboard.json"))
	require.NoError(t, err)
	var dashboard struct{ Panels []panel }
	// Grafana fills in this variable.
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(string(text), "$__rate_interval", "5m")), &dashboard))
	return slices.DeleteFunc(dashboard.Panels, func(p panel) bool { return p.Type == "row" })
}

var legendLabel = regexp.MustCompile(`{{(\w+)}}`)

func TestEveryPanelHasData(t *testing.T) {
	panels := readPanels(t)
	demo := startDemo(t)
	planner := demo.flag(t, "muster-planner", "--metrics-listen")
	server := startPrometheus(t, planner, demo.flag(t, "muster-executor", "--metrics-listen"))
	stat := func(c require.TestingT, title string) float64 {
		i := slices.IndexFunc(panels, func(p panel) bool { return p.Title == title })
		require.GreaterOrEqual(c, i, 0, "no panel is called %q", title)
		samples := server.query(c, panels[i].Targets[0].Expr)
		require.Len(c, samples, 1, title)
		return float64(samples[0].Value)
	}
	faults, closed := stat(t, "Serious faults"), stat(t, "Closed gates")

	// The demo ends at rest, so the panels for faults and for latency need something to happen.
	demo.logXid(t, "gpu-1")
	testenv.Eventually(t, func(c *assert.CollectT) {
		assert.InDelta(c, faults+1, stat(c, "Serious faults"), 0)
		assert.InDelta(c, closed+1, stat(c, "Closed gates"), 0)
		for _, panel := range panels {
			assert.NotEmpty(c, panel.Targets, panel.Title)
			for _, target := range panel.Targets {
				samples := slices.DeleteFunc(server.query(c, target.Expr), func(s *model.Sample) bool { return math.IsNaN(float64(s.Value)) })
				assert.NotEmpty(c, samples, "%s: %s", panel.Title, target.Expr)
				for _, sample := range samples {
					for _, match := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
						assert.Contains(c, sample.Metric, model.LabelName(match[1]), "the legend of %s", panel.Title)
					}
				}
			}
		}
	})
}
