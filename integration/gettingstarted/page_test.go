package gettingstarted

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// block is one fenced block of a Markdown page.
type block struct{ language, text string }

// command is a command that a page shows. Only a console block shows its output too.
type command struct {
	line, output string
	showsOutput  bool
}

var fence = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")

func readBlocks(t *testing.T, page string) (blocks []block) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), page))
	require.NoError(t, err)
	for _, match := range fence.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, block{language: match[1], text: match[2]})
	}
	require.NotEmpty(t, blocks, "%s has no fenced blocks", page)
	return blocks
}

// commands returns each line of an sh block, or each prompt of a console block with the lines that follow it.
func (b block) commands() (commands []command) {
	for line := range strings.Lines(b.text) {
		if typed, prompted := strings.CutPrefix(line, "$ "); prompted || b.language == "sh" {
			commands = append(commands, command{line: strings.TrimSpace(typed), showsOutput: prompted})
		} else {
			commands[len(commands)-1].output += line
		}
	}
	return commands
}

// times matches the ages and timestamps in a command's output, which differ from run to run.
var times = regexp.MustCompile(`\b(\d{4}-\d\d-\d\dT[\d:]+Z|(\d+m)?\d+[sm])\b`)

// normalize hides the times in a command's output, and the widths of columns, which depend on those times.
func normalize(output string) string {
	var lines []string
	for line := range strings.Lines(times.ReplaceAllString(output, "TIME")) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}
