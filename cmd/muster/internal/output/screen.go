package output

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	defaultWidth = 80
	// Gap is the space between two columns.
	Gap = 2
)

// Style is an ANSI code for how text looks on a terminal. A style must never be the only sign of something, because
// output may have no colour.
type Style string

// The styles.
const (
	Plain   Style = ""
	Heading Style = "1"
	Faint   Style = "2"
	Bad     Style = "31"
	Good    Style = "32"
	Warning Style = "33"
)

// Cell is a piece of text in a table. Empty text shows as a dash.
type Cell struct {
	Text  string
	Style Style
}

// Cells returns plain cells.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Screen collects text for a person. Everything written to it is made safe for a terminal.
type Screen struct {
	// Width is the terminal's width, or 80 if the output is not a terminal.
	Width int

	colour bool
	text   bytes.Buffer
}

// Draw writes what a function puts on a Screen.
func Draw(w io.Writer, draw func(*Screen)) error {
	screen := newScreen(w)
	draw(screen)
	_, err := screen.text.WriteTo(w)
	return err
}

func newScreen(w io.Writer) *Screen {
	screen := &Screen{Width: defaultWidth}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		screen.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			screen.Width = width
		}
	}
	return screen
}

// Linef writes one line.
func (s *Screen) Linef(style Style, format string, args ...any) {
	s.write(style, Safe(fmt.Sprintf(format, args...)))
	s.text.WriteByte('\n')
}

// Break leaves an empty line, unless nothing has been written yet.
func (s *Screen) Break() {
	if s.text.Len() > 0 {
		s.text.WriteByte('\n')
	}
}

// Table writes rows in aligned columns under a header, which may be nil. With no rows it writes nothing.
func (s *Screen) Table(header []string, rows [][]Cell) { s.table(header, rows, map[int]int{}) }

// table makes each column at least as wide as widths says, and raises that to what the rows need.
func (s *Screen) table(header []string, rows [][]Cell, widths map[int]int) {
	if len(rows) == 0 {
		return
	}
	if header != nil {
		cells := Cells(header...)
		for i := range cells {
			cells[i].Style = Heading
		}
		rows = append([][]Cell{cells}, rows...)
	}
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell.shown()))
		}
	}
	for _, row := range rows {
		padding := 0
		for column, cell := range row {
			text := cell.shown()
			s.text.WriteString(strings.Repeat(" ", padding))
			s.write(cell.Style, text)
			padding = widths[column] - utf8.RuneCountInString(text) + Gap
		}
		s.text.WriteByte('\n')
	}
}

func (c Cell) shown() string {
	if c.Text == "" {
		return "-"
	}
	return Safe(c.Text)
}

func (s *Screen) write(style Style, text string) {
	if s.colour && style != Plain {
		text = "\x1b[" + string(style) + "m" + text + "\x1b[0m"
	}
	s.text.WriteString(text)
}

// Safe escapes the characters that are not printable, so that text from a cluster or a file cannot control the terminal
// or pass for a line of output.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// SafeLines is Safe for text of several lines.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return strings.Join(lines, "\n")
}
