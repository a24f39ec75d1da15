//go:build e2e

// Package release runs the main job with programs that were got as a user gets them.
package release

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const module = "github.com/nodemuster/nodemuster"

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestGoInstall(t *testing.T) {
	checkout, repository, bin := testenv.Root(), t.TempDir(), t.TempDir()
	t.Chdir(t.TempDir())
	// A repository of its own, so that what is tested is the working tree.
	run(t, "git", "init", "--bare", "--initial-branch=main", repository)
	git := []string{"--git-dir=" + repository, "--work-tree=" + checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"}
	run(t, "git", append(git, "add", "--all")...)
	run(t, "git", append(git, "commit", "--no-gpg-sign", "--message=Snapshot")...)

	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url.file://"+repository+".insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", "https://"+module)
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	t.Setenv("GOPRIVATE", module)
	t.Setenv("GOBIN", bin)
	run(t, "go", "install", module+"/cmd/...@main")

	c := testenv.Start(t)
	c.Bin = bin
	runMainJob(t, c)
}

func TestArchive(t *testing.T) {
	archives, err := filepath.Glob(filepath.Join(testenv.Root(), ".cache", "e2e", "nodemuster-*.tar.gz"))
	require.NoError(t, err)
	require.Len(t, archives, 1, "run this through `make e2e`")
	unpacked := t.TempDir()
	t.Chdir(unpacked)
	run(t, "tar", "--extract", "--strip-components=1", "--file="+archives[0])

	c := testenv.Start(t)
	c.Bin = filepath.Join(unpacked, "bin")
	c.InstallCRDs("deploy/chart/crds")
	_, err = c.Exec(t.Context(), "", "helm", "install", "nodemuster", "./deploy/chart", "--skip-crds")
	require.NoError(t, err)
	runMainJob(t, c)
}

func runMainJob(t *testing.T, c *testenv.Cluster) {
	t.Helper()
	machine := testenv.WriteMachine(t, sysfstest.GPUServer())
	c.Apply(`
apiVersion: v1
kind: Node
metadata: {name: gpu}
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: gpus}
spec:
  labels: [{key: example.com/gpus, valueExpression: string(size(gpus))}]
---
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata: {name: nics}
spec: {select: device.vendorId == "15b3", resourceName: example.com/nics}
`)
	planner, _ := c.StartServices()
	c.StartProbe("gpu", "--planner="+planner.Address, "--sysroot="+machine.Root)

	c.Kubectl("wait", "node/gpu", "--timeout=1m", `--for=jsonpath={.metadata.labels.example\.com/gpus}=8`)
	c.Kubectl("wait", "node/gpu", "--timeout=1m", `--for=jsonpath={.status.capacity.example\.com/nics}=8`)
	assert.Contains(t, c.Muster("inventory", "--sysroot="+machine.Root), sysfstest.GPUAddress(7))
}
