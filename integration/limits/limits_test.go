// Package limits tries the stated limits from both sides on the real programs, each under a cap on memory.
package limits

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// memoryCap counts what Go reserves, which is well above what it uses.
const memoryCap = 768 << 20

// fixture is a planner, an executor and one Node, "a".
type fixture struct {
	*testenv.Cluster

	planner *testenv.Service
}

func TestLimits(t *testing.T) {
	c := testenv.Start(t)
	c.CreateNodes(corev1.Node{}, "a")
	planner, executor := c.StartServices("--warm-up=0")
	capped(t, planner)
	capped(t, executor)
	require.NoError(t, planner.WaitReady(t.Context()))

	run := func(name string, test func(fixture, *testing.T)) {
		t.Run(name, func(t *testing.T) { test(fixture{c.For(t), planner}, t) })
	}
	run("4 KiB in an expression", fixture.testExpressionSize)
	run("an expression's cost", fixture.testExpressionCost)
	run("the size of a type", fixture.testTypeSize)
	run("1,024 interfaces on a NIC", fixture.testInterfaces)
	run("2,000 policies in a plan", fixture.testPolicies)
	run("256 watchers", fixture.testWatchers)
	run("16 MiB of policy files", fixture.testFiles)
	run("4,096 devices under 200 rules", fixture.testDevices)
}

func capped(t *testing.T, service *testenv.Service) *testenv.Service {
	require.NoError(t, unix.Prlimit(service.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	return service
}

func (f fixture) muster(t *testing.T, stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The shell sets the cap before muster reads anything.
	script := fmt.Sprintf(`ulimit -d %d && exec "$@" --insecure --planner=%s`, memoryCap>>10, f.planner.Address)
	return f.Exec(ctx, stdin, "/bin/sh", append([]string{"-c", script, "sh", testenv.Binary("muster")}, args...)...)
}

func labelRule(name, when, value string) string {
	return testenv.Manifest(v1alpha1.KindLabelRule, name, fmt.Sprintf("when: %q, labels: [{key: example.com/%s, valueExpression: %q}]", when, name, value))
}

func (f fixture) testExpressionSize(t *testing.T) {
	longest := strings.Repeat("true && ", 511) + "(1 == 1)"
	require.Len(t, longest, 4096)
	f.Apply(labelRule("long", longest, `"yes"`))
	f.AwaitLabel("example.com/long", "yes", "a")

	require.ErrorContains(t, f.TryApply(labelRule("long", longest+" ", `"no"`)), "may not be more than 4096 bytes")
	_, err := f.muster(t, "", "find", "--where", longest+" ")
	require.ErrorContains(t, err, "the expression is 4097 bytes long; the limit is 4096")
}

func (f fixture) testExpressionCost(t *testing.T) {
	// Each replace multiplies the text's length by 64.
	grown := func(times int) string {
		return "string(size(node.name" + strings.Repeat(`.replace("a", "`+strings.Repeat("a", 64)+`")`, times) + "))"
	}
	f.Apply(labelRule("grown", "true", grown(2)))
	f.AwaitLabel("example.com/grown", "4096", "a")

	f.Apply(labelRule("grown", "true", grown(8)))
	testenv.Eventually(t, func(c *assert.CollectT) {
		explained, err := f.muster(t, "", "explain", "a", "--output=json")
		require.NoError(c, err)
		assert.Contains(c, explained, "the expression passed its cost limit")
	})
	f.AwaitLabel("example.com/grown", "4096", "a")
}

func (f fixture) testFiles(t *testing.T) {
	var files strings.Builder
	for i := range 200 {
		files.WriteString(labelRule(fmt.Sprint("planned-", i), "true", `"yes"`) + strings.Repeat("#"+strings.Repeat("-", 98)+"\n", 800))
	}
	files.WriteString(strings.Repeat("#", 16<<20-files.Len()))
	plan, err := f.muster(t, files.String(), "plan", "--filename=-")
	require.NoError(t, err)
	assert.Contains(t, plan, "example.com/planned-199")

	_, err = f.muster(t, files.String()+"#", "plan", "--filename=-")
	require.ErrorContains(t, err, "standard input: the files contain more than the limit of 16 MiB")
}

func (f fixture) testDevices(t *testing.T) {
	address := func(i int) string { return fmt.Sprintf("0000:%02x:%02x.%d", i/256, i/8%32, i%8) }
	tree := testenv.WriteMachine(t, sysfstest.Machine{{Address: address(0), VendorID: "15b3", DeviceID: "101e", ClassID: "0200"}})
	// The rest share its folder, which spares writing 50,000 files.
	plugIn := func(i int) { require.NoError(t, os.Symlink(address(0), tree.Path(address(i)))) }
	for i := 1; i < 4096; i++ {
		plugIn(i)
	}
	var rules strings.Builder
	for i := range 200 {
		rules.WriteString(labelRule(fmt.Sprint("count-", i), `nics.all(n, n.vendorId == "15b3")`, "string(size(nics))"))
	}
	f.Apply(rules.String())
	probe := capped(t, f.StartProbe("a", "--planner="+f.planner.Address, "--sysroot="+tree.Root, "--scan-interval=1s"))
	f.AwaitLabel("example.com/count-199", "4096", "a")

	plugIn(4096)
	testenv.Eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, `devices: must contain no more than 4096`, probe.Log())
	})
	f.AwaitLabel("example.com/count-199", "4096", "a")

	require.NoError(t, os.Remove(tree.Path(address(4096))))
	require.NoError(t, os.Remove(tree.Path(address(4095))))
	f.AwaitLabel("example.com/count-199", "4095", "a")
}
