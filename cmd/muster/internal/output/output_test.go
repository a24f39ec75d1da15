package output

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestPrint(t *testing.T) {
	for format, want := range map[Format]string{
		Table: "drawn\n",
		JSON:  "{\n  \"subject\": \"007\",\n  \"error\": \"\"\n}\n",
		YAML:  "error: \"\"\nsubject: \"007\"\n",
	} {
		var printed strings.Builder
		require.NoError(t, format.Print(&printed, &nodemusterv1.ReadError{Subject: "007"}, func(s *Screen) { s.Linef(Bad, "drawn") }))
		assert.Equal(t, want, printed.String())
	}
	command := &cobra.Command{}
	AddFlag(command)
	require.ErrorContains(t, command.Flags().Set("output", "csv"), "must be table, json or yaml")
}

func TestYAMLEscapesControlCharacters(t *testing.T) {
	text, err := new(YAML).Marshal(map[string]string{"a": "\x7f\u009b"})
	require.NoError(t, err)
	assert.Equal(t, `a: "\x7F\x9B"`+"\n", string(text))
}

func TestTableAlignsColouredAndHostileText(t *testing.T) {
	screen := &Screen{colour: true}
	screen.Table(nil, [][]Cell{{{Text: "né", Style: Bad}, {}}, Cells("\x1b[2J\n\u202e", `a\b "c"`)})
	assert.Equal(t, "\x1b[31mné\x1b[0m               -\n"+`\x1b[2J\n\u202e  a\b "c"`+"\n", screen.text.String())
}
