package scan_test

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestDamageNeverLosesAGPUUnnoticed(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	tree := write(t, slices.Concat(sysfstest.GPUServer()[2:6], sysfstest.PlainVM()))
	gpus := gpusOf(scanOnce(t, tree))
	require.Len(t, gpus, 2)

	var paths, identities []string
	require.NoError(t, filepath.WalkDir(filepath.Join(tree.Root, "sys/devices"), func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	for _, gpu := range gpus {
		for _, name := range []string{"", "modalias", "vendor", "device", "class"} {
			identities = append(identities, tree.Path(gpu, name))
		}
	}
	aside := t.TempDir()

	rapid.Check(t, func(t *rapid.T) {
		// Half of the damage is aimed at what tells a GPU from anything else.
		victim := rapid.OneOf(rapid.SampledFrom(identities), rapid.SampledFrom(paths))
		for i, path := range rapid.SliceOfN(victim, 4, 16).Draw(t, "paths") {
			content, _ := os.ReadFile(path)
			saved := filepath.Join(aside, strings.Repeat("x", i+1))
			if os.Rename(path, saved) != nil {
				continue // it went with its folder
			}
			defer func() { require.NoError(t, os.RemoveAll(path)); require.NoError(t, os.Rename(saved, path)) }()

			damages := []string{"loop", "folder", "truncated", "garbage", "missing"}
			if filepath.Base(filepath.Dir(path)) == "devices" {
				damages = damages[:4] // a device that the bus no longer lists is not lost, but gone
			}
			switch rapid.SampledFrom(damages).Draw(t, "damage") {
			case "loop":
				require.NoError(t, os.Symlink(filepath.Base(path), path))
			case "folder":
				require.NoError(t, os.Mkdir(path, 0o755))
			case "truncated":
				require.NoError(t, os.WriteFile(path, content[:rapid.IntRange(0, len(content)).Draw(t, "length")], 0o644))
			case "garbage":
				require.NoError(t, os.WriteFile(path, rapid.SliceOfN(rapid.Byte(), 0, 80).Draw(t, "bytes"), 0o644))
			}
		}
		if inventory := scanOnce(t, tree); inventory.GetComplete() {
			require.Equal(t, gpus, gpusOf(inventory))
		} else {
			require.NotEmpty(t, inventory.GetUnreadable())
		}
	})
}
