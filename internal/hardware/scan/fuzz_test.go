package scan_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"buf.build/go/protovalidate"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// FuzzSysfsValue puts any bytes in any one file. The planner must still accept the report, or one odd value would hide a whole node.
func FuzzSysfsValue(f *testing.F) {
	tree, err := sysfstest.GPUServer()[:2].Write(f.TempDir())
	require.NoError(f, err)
	var files []string
	require.NoError(f, filepath.WalkDir(tree.Root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	}))
	scanner, err := scan.New(tree.Root)
	require.NoError(f, err)
	for i := range files {
		f.Add(uint(i), []byte([]string{"-1\n", "NaN GT/s\n", "\xff\x00", "99999999999999999999\n"}[i%4]))
	}
	f.Fuzz(func(t *testing.T, file uint, value []byte) {
		path := files[file%uint(len(files))]
		before, err := os.ReadFile(path)
		require.NoError(t, err)
		defer func() { require.NoError(t, os.WriteFile(path, before, 0o644)) }()
		require.NoError(t, os.WriteFile(path, value, 0o644))

		inventory, err := scanner.Scan()
		require.NoError(t, err)
		require.NoError(t, protovalidate.Validate(inventory))
		_, err = proto.Marshal(inventory)
		require.NoError(t, err)
	})
}
