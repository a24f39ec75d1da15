// Reference writes the pages under docs/reference from the programs, the CRDs, the protobuf files,
// the metrics' declarations and the table of faults. `make generate` runs it from the top of the checkout.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	for name, write := range map[string]func(*page) error{
		"flags.md":   writeFlags,
		"crds.md":    writeCRDs,
		"api.md":     writeAPI,
		"metrics.md": writeMetrics,
		"faults.md":  writeFaults,
	} {
		var p page
		p.WriteString("<!-- Written by `make generate`. Do not edit. -->\n")
		if err := write(&p); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
		if err := os.WriteFile(filepath.Join("docs", "reference", name), []byte(p.String()), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// page is Markdown being written.
type page struct{ strings.Builder }

// block writes a heading or a paragraph.
func (p *page) block(format string, args ...any) {
	if text := strings.TrimSpace(fmt.Sprintf(format, args...)); text != "" {
		fmt.Fprintf(p, "\n%s\n", text)
	}
}

func (p *page) table(columns ...string) {
	p.WriteString("\n")
	p.row(columns...)
	p.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(p, "| %s ", strings.ReplaceAll(oneLine(cell), "|", `\|`))
	}
	p.WriteString("|\n")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// prose puts a comment on one line, and escapes it so that a <placeholder> is not taken for HTML.
func prose(text string) string { return strings.ReplaceAll(oneLine(text), "<", "&lt;") }

// code formats each item as inline code, with commas between them.
func code(items ...string) string {
	if len(items) == 0 {
		return ""
	}
	return "`" + strings.Join(items, "`, `") + "`"
}
