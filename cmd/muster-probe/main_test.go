package main

import (
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/cmd/internal/nodeagent"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

func TestBadFlagsStopTheProbe(t *testing.T) {
	for want, spoil := range map[string]func(*options){
		"must be the folder that holds sys/": func(*options) {},
		"--scan-interval must be above zero": func(o *options) { o.scanInterval = 0 },
		"missing port":                       func(o *options) { o.agent.Planners = []string{"localhost"} },
		"is not a loopback address":          func(o *options) { o.agent.Planners = []string{"127.0.0.1:1", "planner.invalid:1"} },
	} {
		o := options{agent: &nodeagent.Options{ServerOptions: rpc.NewServerOptions(rpc.Probe), Sysroot: t.TempDir()}, scanInterval: time.Second}
		o.agent.Insecure = true
		spoil(&o)
		assert.ErrorContains(t, o.run(t.Context()), want)
	}
}

func TestProbeLinksNoKubernetesTypesOrClient(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "google.golang.org/grpc")
	// These import only the standard library.
	small := []string{"k8s.io/utils/ptr", "k8s.io/apimachinery/pkg/api/validate/constraints", "k8s.io/apimachinery/pkg/api/validate/content"}
	assert.Subset(t, small, regexp.MustCompile(`.*k8s\.io/.*`).FindAllString(string(packages), -1))
	assert.NotContains(t, string(packages), "cel-go", "it would cost every node 5 MiB")
}
