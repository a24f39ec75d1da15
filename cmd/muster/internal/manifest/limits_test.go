package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheLimitIsOnAllFilesTogether(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.yaml")
	require.NoError(t, os.WriteFile(path, []byte(first), 0o644))
	files, rest := &Files{Paths: []string{path, "-"}}, second+strings.Repeat(" ", MaxBytes-len(first)-len(second))

	documents, err := files.Read(strings.NewReader(rest))
	require.NoError(t, err)
	require.Len(t, documents, 2)
	_, err = files.Read(strings.NewReader(rest + " "))
	require.EqualError(t, err, "standard input: the files contain more than the limit of 16 MiB")
}

func TestAliasesCountAsWrittenOut(t *testing.T) {
	repeated := func(times int) string {
		return first + "a: &a " + strings.Repeat("x", 64<<10) + "\nb: [" + strings.Repeat("*a, ", times) + "]\n---\n"
	}
	documents, err := read(repeated(3))
	require.NoError(t, err)
	require.Len(t, documents[0].Object["b"], 3)

	nested := first + "a0: &a0 x\n"
	for i := range 80 {
		nested += fmt.Sprintf("a%d: &a%[1]d [*a%[2]d, *a%[2]d]\n", i+1, i)
	}
	const tooMuch = "standard input: with their aliases written out, the files contain more than the limit of 16 MiB"
	for sentence, c := range map[string]struct{ text, message string }{
		"one text, many times":         {repeated(256), tooMuch},
		"a little in each of many":     {strings.Repeat(repeated(16), 16), tooMuch},
		"each list twice the last":     {nested, tooMuch},
		"a list that holds itself":     {first + "a: &a [*a]", "anchor 'a' value contains itself"},
		"lists in lists, with no end":  {first + "a: " + strings.Repeat("[", 1<<20), "exceeded max depth of 10000"},
		"the same in a stream of JSON": {second + second + `{"a": ` + strings.Repeat("[", 1<<20), "exceeded max depth"},
	} {
		_, err := read(c.text)
		require.ErrorContains(t, err, c.message, sentence)
	}
}

// FuzzRead wants an error that names its place, or else objects that survive being saved as a List.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), second + second, first + "a: &a {b: 1}\nc: {<<: *a}\n--- # end",
		`{"apiVersion": "v1", "kind": "ThingList", "items": [{"size": 2}, {"apiVersion": "v1", "kind": "List", "items": null}]}`,
	} {
		f.Add(seed)
	}
	asList := func(t *testing.T, documents []*Document) string {
		items := []any{}
		for _, document := range documents {
			items = append(items, document.Object)
		}
		text, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
		require.NoError(t, err)
		return string(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := read(text)
		if err != nil {
			require.ErrorContains(t, err, "standard input")
			return
		}
		saved := asList(t, documents)
		again, err := read(saved)
		require.NoError(t, err)
		require.JSONEq(t, saved, asList(t, again))
	})
}
