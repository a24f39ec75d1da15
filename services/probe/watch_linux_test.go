package probe_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/feature"
	"github.com/nodemuster/nodemuster/internal/wake"
	"github.com/nodemuster/nodemuster/services/probe"
)

func TestAChangedFeatureFileIsAnEvent(t *testing.T) {
	for name, change := range map[string]func(file string) error{
		"it is written": func(file string) error { return os.WriteFile(file, []byte("a=2"), 0o644) },
		"it is renamed": func(file string) error { return os.Rename(file, file+".old") },
		"it is deleted": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			root, events := t.TempDir(), wake.NewSignal()
			file := filepath.Join(root, feature.Folder, "gfd")
			require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
			require.NoError(t, os.WriteFile(file, []byte("a=1"), 0o644))
			probe.WatchFeatureFiles(t.Context(), root, events)
			require.NoError(t, change(file))
			select {
			case <-events:
			case <-time.After(time.Minute):
				t.Error("no event")
			}
		})
	}
}
