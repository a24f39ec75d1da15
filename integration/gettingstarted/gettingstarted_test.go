// Package gettingstarted follows docs/getting-started.md with the real programs, so that the page cannot go out of date.
//
// The test stands in for two things. There is no kubelet, so it starts the chart's services as processes, and gives
// muster the planner's address. The machines are synthetic, so it raises a link's counter in place of the ssh command.
package gettingstarted

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const page = "docs/getting-started.md"

func TestThePageWorks(t *testing.T) {
	r := newReader(t)
	for _, b := range readBlocks(t, page) {
		switch b.language {
		case "yaml":
			r.save(b.text)
		case "sh", "console":
			for _, c := range b.commands() {
				r.follow(c)
			}
		default:
			t.Fatalf("the test cannot follow a block in the language %q", b.language)
		}
	}
}

func TestTheReadmeShowsOutputFromThePage(t *testing.T) {
	consoleText := func(path string) (text string) {
		for _, b := range readBlocks(t, path) {
			if b.language == "console" {
				text += b.text
			}
		}
		require.NotEmpty(t, text, "%s shows no output", path)
		return text
	}
	assert.Contains(t, consoleText(page), consoleText("README.md"))
}

// reader does what a reader of the page would do.
type reader struct {
	*testenv.Cluster

	t        *testing.T
	machines map[string]*sysfstest.Tree
	planner  *testenv.Service
}

// newReader starts a cluster with the page's three nodes. It changes to an empty folder that has the checkout's deploy/.
func newReader(t *testing.T) *reader {
	r := &reader{Cluster: testenv.Start(t), t: t, machines: map[string]*sysfstest.Tree{
		"cpu-1": testenv.WriteMachine(t, sysfstest.SRIOVHost()),
		"gpu-1": testenv.WriteMachine(t, sysfstest.GPUServer()),
		"gpu-2": testenv.WriteMachine(t, sysfstest.GPUServer()),
	}}
	for name, machine := range r.machines {
		// Without a pci.ids of its own, a machine would take its product names from whatever file this host has.
		require.NoError(t, machine.SetFile("usr/share/hwdata/pci.ids", "10de  NVIDIA Corporation\n\t2330  GH100 [H100 SXM5 80GB]\n"))
		r.CreateReadyNode(corev1.Node{}, name)
		r.SetNodeCondition(string(corev1.NodeReady), corev1.ConditionTrue, name)
	}
	r.setCarrierChanges(0)
	t.Chdir(t.TempDir())
	require.NoError(t, os.Symlink(filepath.Join(testenv.Root(), "deploy"), "deploy"))
	return r
}

// save writes a file whose first line is a comment that gives its name.
func (r *reader) save(text string) {
	comment, _, _ := strings.Cut(text, "\n")
	name, named := strings.CutPrefix(comment, "# ")
	require.True(r.t, named, "a yaml block must start with a comment that names its file")
	require.NoError(r.t, os.WriteFile(name, []byte(text), 0o600))
}

func (r *reader) follow(c command) {
	r.t.Log("$", c.line)
	switch program, arguments, _ := strings.Cut(c.line, " "); program {
	case "helm":
		r.install(arguments)
	case "ssh":
		r.flapLink(arguments)
	case "kubectl":
		r.awaitOutput(c, program, arguments)
	case "muster":
		r.awaitOutput(c, testenv.Binary(program), "--planner="+r.planner.Address+" "+arguments)
	default:
		r.t.Fatalf("the test does not know how to run %s", program)
	}
}

// run has a shell split a program's arguments, so that the page's quoting is tested too.
func (r *reader) run(program, arguments string) (string, error) {
	path, err := testenv.Find(program)
	if err != nil {
		return "", err
	}
	return r.Exec(r.t.Context(), "", "sh", "-c", `exec "$0" `+arguments, path)
}

// awaitOutput repeats a command until it prints what the page shows, because a reader is slower than the services.
func (r *reader) awaitOutput(c command, program, arguments string) {
	require.True(r.t, c.showsOutput, "the page must show the output of %s", c.line)
	testenv.Eventually(r.t, func(t *assert.CollectT) {
		output, err := r.run(program, arguments)
		require.NoError(t, err)
		assert.Equal(t, normalize(c.output), normalize(output), "$ %s\n%s", c.line, output)
	})
}

// install runs the page's helm command, and then starts what a kubelet would start.
func (r *reader) install(arguments string) {
	// No pod ever becomes ready here, so --wait would time out.
	_, err := r.run("helm", strings.Replace(arguments, " --wait", "", 1))
	require.NoError(r.t, err)
	r.Install("--reuse-values")
	r.planner, _ = r.StartServices()
	for name, machine := range r.machines {
		// A synthetic machine raises no kernel events, so only a periodic scan sees it change.
		r.StartProbe(name, "--planner="+r.planner.Address, "--sysroot="+machine.Root, "--scan-interval=500ms")
	}
}

var flapCommand = regexp.MustCompile(`^root@gpu-2 'for i in ([\d ]+); do ip link set ib7 down; ip link set ib7 up; sleep \d+; done'$`)

// flapLink does to the synthetic machine what the kernel does when the page's ssh command runs on a real one.
func (r *reader) flapLink(arguments string) {
	match := flapCommand.FindStringSubmatch(arguments)
	require.NotNil(r.t, match, "the test has no stand-in for ssh %s", arguments)
	// The kernel counts a change when the link goes down, and another when it comes up.
	r.setCarrierChanges(2 * len(strings.Fields(match[1])))
}

func (r *reader) setCarrierChanges(count int) {
	require.NoError(r.t, r.machines["gpu-2"].Set(sysfstest.InfiniBandAddress(7), "net/ib7/carrier_changes", strconv.Itoa(count)))
}
