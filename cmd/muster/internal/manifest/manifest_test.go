package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	first  = "apiVersion: v1\nkind: Thing\nsize: 1\ntext: |\n  é\n  b\n"
	second = `{"apiVersion": "v1", "kind": "Thing", "size": 2}`
	clean  = first + "---\n" + second + "\n"
)

func read(text string) ([]*Document, error) {
	return (&Files{Paths: []string{"-"}}).Read(strings.NewReader(text))
}

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	const firstAsJSON = `{"apiVersion": "v1", "kind": "Thing", "size": 1, "text": "é\nb\n"}`
	for name, text := range map[string]string{
		"clean":                        clean,
		"CRLF and a BOM":               "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                           strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":                       wide,
		"comments and empty documents": "# top\n---\n---\n" + first + "--- # next\n\n---\n" + second + "\n---\n# end",
		"a stream of JSON":             firstAsJSON + second,
		"a List":                       `{"apiVersion": "v1", "kind": "List", "items": [` + firstAsJSON + "," + second + "]}",
		"a typed list":                 `{"apiVersion": "v1", "kind": "ThingList", "items": [` + firstAsJSON + `, {"size": 2}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := read(text)
			require.NoError(t, err)
			require.Len(t, documents, 2)
			assert.Equal(t, map[string]any{"apiVersion": "v1", "kind": "Thing", "size": int64(1), "text": "é\nb\n"}, documents[0].Object)
			assert.Equal(t, map[string]any{"apiVersion": "v1", "kind": "Thing", "size": int64(2)}, documents[1].Object)
		})
	}
}

func TestAnErrorNamesItsPlace(t *testing.T) {
	for text, message := range map[string]string{
		first + "---\na: [":                      "standard input, document 2: ",
		first + "---\n- a":                       "standard input, document 2: not a Kubernetes object",
		"apiVersion: v1\nkind: List\nitems: [1]": "document 1, item 1: not a Kubernetes object",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, message)
	}
}

func TestAFolderGivesItsManifestsInOrder(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "c"), 0o755))
	for _, name := range []string{"b.yml", "a.json", "README.md", "c/d.yaml"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(second), 0o644))
	}
	for recursive, expected := range map[bool][]string{false: {"/a.json", "/b.yml"}, true: {"/a.json", "/b.yml", "/c/d.yaml"}} {
		documents, err := (&Files{Paths: []string{dir}, Recursive: recursive}).Read(nil)
		require.NoError(t, err)
		var files []string
		for _, document := range documents {
			files = append(files, strings.TrimPrefix(document.File, dir))
		}
		assert.Equal(t, expected, files)
	}
}
