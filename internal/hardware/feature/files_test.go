package feature

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"buf.build/go/protovalidate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

type texts = map[string]string

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func writeFiles(t *testing.T, contents texts) (files *Files, folder string) {
	root := t.TempDir()
	folder = filepath.Join(root, Folder)
	require.NoError(t, os.MkdirAll(folder, 0o755))
	for name, content := range contents {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	return &Files{Root: sysroot.Root{Path: root}}, folder
}

// readAt also checks that a planner would accept the files.
func readAt(t *testing.T, files *Files, now time.Time) []*pb.FeatureSource {
	sources, err := files.Read(now)
	require.NoError(t, err)
	inventory := &pb.Inventory{FeatureFiles: sources}
	require.NoError(t, protovalidate.Validate(inventory))
	_, err = proto.Marshal(inventory)
	require.NoError(t, err)
	return sources
}

func TestFileFormat(t *testing.T) {
	for name, test := range map[string]struct {
		content string
		labels  texts
		err     string
	}{
		"a bare key is true":           {"# a comment\n\n  fast  \nx.io/a=\n", texts{DefaultDomain + "fast": "true", "x.io/a": ""}, ""},
		"the last line wins":           {"x.io/a=1\nx.io/a=2", texts{"x.io/a": "2"}, ""},
		"CRLF and a byte order mark":   {"\uFEFFx.io/a=1\r\n# +no-label\r\nx.io/b\r\n", texts{"x.io/a": "1"}, ""},
		"CR alone":                     {"# note\rx.io/a=1\r", texts{"x.io/a": "1"}, ""},
		"UTF-16":                       {"\xff\xfea\x00=\x001\x00\r\x00\n\x00", texts{DefaultDomain + "a": "1"}, ""},
		"no-label covers one line":     {"x.io/a\n# +no-label\n# why\nx.io/a\nx.io/b", texts{"x.io/b": "true"}, ""},
		"no-feature is still a label":  {"# +no-feature\nx.io/a", texts{"x.io/a": "true"}, ""},
		"an invalid line":              {"x.io/a=Tesla T4\nx.io/b=1", texts{"x.io/b": "1"}, `"x.io/a=Tesla T4" is not a valid label`},
		"bytes that are not text":      {"\x00\xff\nx.io/b=1", texts{"x.io/b": "1"}, `"\x00\xff=true" is not a valid label`},
		"a mistyped directive":         {"# +nolabel\nx.io/a", texts{"x.io/a": "true"}, `"+nolabel" is not a directive`},
		"a mistyped time":              {"# +expiry-time=tomorrow\nx.io/a", texts{"x.io/a": "true"}, `the expiry time "tomorrow" is not like 2030-01-02T15:04:05Z`},
		"a file of the greatest size":  {"x.io/a\n" + strings.Repeat("#", maxFileSize-7), texts{"x.io/a": "true"}, ""},
		"a file that is one byte more": {"x.io/a\n" + strings.Repeat("#", maxFileSize-6), nil, "more than 65536 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			files, _ := writeFiles(t, texts{"a": test.content, "b": "x.io/other=1"})
			sources := readAt(t, files, noon)
			require.Len(t, sources, 2)
			assert.Equal(t, test.labels, sources[0].GetLabels())
			assert.Equal(t, test.err, sources[0].GetError())
			assert.Equal(t, texts{"x.io/other": "1"}, sources[1].GetLabels())
		})
	}
}

func TestLabelsExpireWithoutTheFileChanging(t *testing.T) {
	files, _ := writeFiles(t, texts{"a": "x.io/always\n# +expiry-time=2030-01-02T14:00:00Z\nx.io/late\n# +expiry-time=2030-01-02T14:00:00+01:00\nx.io/soon"})
	first := readAt(t, files, noon)[0]
	assert.Len(t, first.GetLabels(), 3)
	assert.False(t, first.GetExpired())
	assert.Same(t, first, readAt(t, files, noon.Add(time.Hour))[0])

	later := readAt(t, files, noon.Add(time.Hour+time.Second))[0]
	assert.Equal(t, texts{"x.io/always": "true", "x.io/late": "true"}, later.GetLabels())
	assert.True(t, later.GetExpired())
	assert.Len(t, readAt(t, files, noon)[0].GetLabels(), 3, "the clock was set back")
}

func TestWhichEntriesAreFiles(t *testing.T) {
	files, folder := writeFiles(t, texts{".draft": "x.io/a=1", "\xff": "x.io/b=1"})
	outside := filepath.Join(t.TempDir(), "outside")
	require.NoError(t, errors.Join(
		os.Mkdir(folder+"/folder", 0o755), unix.Mkfifo(folder+"/fifo", 0o644), os.WriteFile(outside, []byte("x.io/c=1"), 0o644),
		os.Symlink("/"+Folder+"/.draft", folder+"/link"), os.Symlink(outside, folder+"/outside"), os.Symlink("loop", folder+"/loop"),
	))
	var got []string
	for _, source := range readAt(t, files, noon) {
		got = append(got, fmt.Sprint(source.GetName(), " ", source.GetLabels(), source.GetError()))
	}
	assert.Equal(t, []string{
		"fifo map[]not a regular file", "link map[x.io/a:1]", "loop map[]too many levels of symbolic links", "\uFFFD map[x.io/b:1]",
	}, got)
}

func TestAMissingFolderIsEmptyAndABrokenOneIsAnError(t *testing.T) {
	files, folder := writeFiles(t, nil)
	require.NoError(t, os.Remove(folder))
	assert.Empty(t, readAt(t, files, noon))

	require.NoError(t, os.WriteFile(folder, nil, 0o644))
	_, err := files.Read(noon)
	assert.EqualError(t, err, "read "+Folder+": not a directory")
}

func TestLimitsOnAllFilesTogether(t *testing.T) {
	var large strings.Builder
	for i := range MaxLabels {
		fmt.Fprintf(&large, "%060d=%060d\n", i, i)
	}
	contents := texts{"small": "x.io/a=1"}
	for i := range maxFiles - 1 {
		contents[fmt.Sprintf("large%02d", i)] = large.String()
	}
	files, folder := writeFiles(t, contents)
	sources := readAt(t, files, noon)
	assert.Len(t, sources[0].GetLabels(), MaxLabels)
	assert.Equal(t, "with it, the files have more than 1048576 bytes of labels", sources[maxFiles-2].GetError())
	assert.Equal(t, texts{"x.io/a": "1"}, sources[maxFiles-1].GetLabels())

	require.NoError(t, os.WriteFile(folder+"/another", nil, 0o644))
	_, err := files.Read(noon)
	assert.EqualError(t, err, "read "+Folder+": more than 64 files")
}
