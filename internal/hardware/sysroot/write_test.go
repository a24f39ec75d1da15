package sysroot

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestWrite(t *testing.T) {
	parent := t.TempDir()
	root := New(filepath.Join(parent, "root"))
	in := func(name string) string { return filepath.Join(root.Path, name) }
	require.NoError(t, errors.Join(
		os.MkdirAll(in("sys/device"), 0o755),
		os.WriteFile(in("sys/device/mtu"), []byte("1500\n"), 0o644),
		os.Symlink("device", in("sys/relative")),
		os.Symlink(in("sys/device"), in("sys/absolute")),
		os.Symlink("../..", in("sys/up")),
		os.Symlink(parent, in("sys/out")),
		os.Symlink("../../new", in("sys/dangling")),
		unix.Mkfifo(in("sys/fifo"), 0o644),
	))
	for _, c := range []struct{ name, value, content string }{
		{"sys/relative/mtu", "900", "900"},
		{"sys/absolute/mtu", "68", "68"},
		{"sys/device/driver_override", "", "\n"},
	} {
		require.NoError(t, root.Write(c.name, c.value))
		content, err := root.Read(c.name, 100)
		require.NoError(t, err)
		assert.Equal(t, c.content, string(content))
	}
	for name, message := range map[string]string{
		"sys/up/new":   errOutside.Error(),
		"sys/out/new":  errOutside.Error(),
		"../new":       errOutside.Error(),
		"sys/dangling": "path escapes from parent",
		"sys/fifo":     errNotRegular.Error(),
	} {
		require.EqualError(t, root.Write(name, "1"), "write "+name+": "+message)
	}
	assert.NoFileExists(t, filepath.Join(parent, "new"))
}
