package output

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
)

// formulaStarts are the characters with which a spreadsheet's formula can start, with their full-width forms.
const formulaStarts = "=+-@＝＋－＠"

// formula finds text that a spreadsheet would run. Where the comma is the decimal sign, Excel starts a new cell at each
// semicolon, whatever the quotes around it.
var formula = regexp.MustCompile(`(^|;)([ "]*[` + strings.ReplaceAll(formulaStarts, "-", `\-`) + `])`)

// spreadsheetText puts an apostrophe before whatever would start a formula, and keeps the text on one line.
func spreadsheetText(text string) string {
	if text = Safe(text); !strings.ContainsAny(text, formulaStarts) {
		return text
	}
	return formula.ReplaceAllString(text, "$1'$2")
}

// writeCSV writes a header, which may be nil, and a row for each item.
func writeCSV[T any](w io.Writer, header []string, items []T, cellsOf func(T) []Cell) error {
	writer := csv.NewWriter(w)
	var record []string
	write := func(cells []Cell) {
		record = record[:0]
		for _, cell := range cells {
			record = append(record, spreadsheetText(cell.Text))
		}
		_ = writer.Write(record) // Error returns the first error of any write.
	}
	if header != nil {
		write(Cells(header...))
	}
	for _, item := range items {
		write(cellsOf(item))
	}
	writer.Flush()
	return writer.Error()
}
