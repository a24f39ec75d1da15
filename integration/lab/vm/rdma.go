//go:build lab

package vm

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
)

// AddSoftRoCE creates the RDMA device rxe0 on an interface of a guest that runs the given kernel. The modules for that
// are not in the image, because they would slow every boot.
func (p Packages) AddSoftRoCE(g *Guest, kernel Suite, iface string) {
	g.t.Helper()
	im := &image{packages: p, kernel: kernel, dir: g.t.TempDir(), modules: map[string]string{}}
	require.NoError(g.t, os.Mkdir(filepath.Join(im.dir, "modules"), 0o755))
	require.NoError(g.t, im.addModules(g.t.Context()))
	loaded := im.added
	for _, name := range []string{"crc32_generic", "rdma_rxe"} {
		require.NoError(g.t, im.addModule(g.t.Context(), name))
	}
	paths, _ := filepath.Glob(filepath.Join(im.dir, "modules/*"))
	for _, path := range paths[loaded:] {
		module, err := os.ReadFile(path)
		require.NoError(g.t, err)
		require.NoError(g.t, g.call("Files.LoadModule", module, nil), path)
	}
	require.NoError(g.t, g.call("Files.AddSoftRoCE", iface, nil))
}

// HoldRDMA opens rxe0, until release is called or the test ends.
func (g *Guest) HoldRDMA() (release func()) {
	g.t.Helper()
	var handle guest.Handle
	require.NoError(g.t, g.call("Files.HoldRDMA", guest.None{}, &handle))
	release = sync.OnceFunc(func() { assert.NoError(g.t, g.call("Files.Release", handle, nil)) })
	g.t.Cleanup(release)
	return release
}
