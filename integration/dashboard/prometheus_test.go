//go:build prometheus

package dashboard

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// The jobs have the names that the chart's ServiceMonitors give them.
// The planner is listed twice to stand in for a second replica, which must not double any count.
const configuration = `
global: {scrape_interval: 500ms, scrape_timeout: 500ms}
scrape_configs:
  - job_name: nodemuster-planner
    static_configs:
      - {targets: [%[1]q], labels: {instance: first}}
      - {targets: [%[1]q], labels: {instance: second}}
  - job_name: nodemuster-executor
    static_configs:
      - {targets: [%[2]q]}
`

type prometheus struct {
	ctx context.Context
	api v1.API
}

// startPrometheus returns once it has scraped the metrics addresses of a planner and an executor.
func startPrometheus(t *testing.T, planner, executor string) prometheus {
	folder, address := t.TempDir(), testenv.FreeAddress()
	file := filepath.Join(folder, "prometheus.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, configuration, planner, executor), 0o600))
	run(t, "prometheus", "--config.file="+file, "--storage.tsdb.path="+folder, "--web.listen-address="+address)

	client, err := api.NewClient(api.Config{Address: "http://" + address})
	require.NoError(t, err)
	server := prometheus{t.Context(), v1.NewAPI(client)}
	testenv.Eventually(t, func(c *assert.CollectT) { assert.Len(c, server.query(c, "up == 1"), 3) })
	return server
}

func (p prometheus) query(t require.TestingT, expression string) model.Vector {
	value, warnings, err := p.api.Query(p.ctx, expression, time.Time{})
	require.NoError(t, err, expression)
	require.Empty(t, warnings, expression)
	samples, isVector := value.(model.Vector)
	require.True(t, isVector, expression)
	return samples
}
