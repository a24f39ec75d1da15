package output

import (
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// ListFlags are the flags of a command whose result is a list.
type ListFlags struct {
	Format

	NoHeaders bool
	// Labels are the keys given to -L.
	Labels []string
}

// AddListFlags gives a command --no-headers, and an -o that also takes wide and csv.
func AddListFlags(command *cobra.Command) *ListFlags {
	flags := &ListFlags{}
	addFormatFlag(command, &flags.Format, Table, Wide, CSV, JSON, YAML)
	command.Flags().BoolVar(&flags.NoHeaders, "no-headers", false, "print only the rows of a table or of CSV")
	return flags
}

// AddLabelFlag gives a command -L.
func (f *ListFlags) AddLabelFlag(command *cobra.Command) {
	command.Flags().StringSliceVarP(&f.Labels, "label-columns", "L", nil, "show each of these `labels` of the node as a column")
}

// RowsOnly reports whether the output is for a program that reads it by the line.
func (f *ListFlags) RowsOnly() bool { return f.Format == CSV || f.NoHeaders && f.IsTable() }

// Column is a column of a list of Ts.
type Column[T any] struct {
	// Header is its name in a table, and Field its name in CSV. It is left out where it has no name.
	Header, Field string
	// Wide is set if a table has it only with -o wide.
	Wide bool
	Cell func(T) Cell
}

// Text makes a column's Cell of a function that returns plain text.
func Text[T any](text func(T) string) func(T) Cell {
	return func(item T) Cell { return Cell{Text: text(item)} }
}

// LabelColumns returns a column for each label given to -L. As in kubectl, its header is the key without its prefix.
func LabelColumns[T any](flags *ListFlags, labelsOf func(T) map[string]string) (columns []Column[T]) {
	for _, key := range flags.Labels {
		header := strings.ToUpper(key[strings.LastIndex(key, "/")+1:])
		columns = append(columns, Column[T]{Header: header, Field: key, Cell: Text(func(item T) string { return labelsOf(item)[key] })})
	}
	return columns
}

// Rows prints items as a table or as CSV, in one batch or in several.
type Rows[T any] struct {
	csv     bool
	columns []Column[T]
	// header is nil once it has been printed, and with --no-headers.
	header []string
	// widths keeps the rows of later batches in line with the first.
	widths map[int]int
}

// NewRows returns a printer of those columns that the flags ask for.
func NewRows[T any](flags *ListFlags, columns []Column[T]) *Rows[T] {
	r := &Rows[T]{csv: flags.Format == CSV, widths: map[int]int{}}
	for _, column := range columns {
		name := column.Header
		if r.csv {
			name = column.Field
		}
		if name != "" && (flags.Format != Table || !column.Wide) {
			r.columns, r.header = append(r.columns, column), append(r.header, name)
		}
	}
	if flags.NoHeaders {
		r.header = nil
	}
	return r
}

// Cells returns an item's row.
func (r *Rows[T]) Cells(item T) []Cell {
	cells := make([]Cell, len(r.columns))
	for i, column := range r.columns {
		cells[i] = column.Cell(item)
	}
	return cells
}

// Print prints a row for each item. CSV has its header even with no rows, and a table does not.
func (r *Rows[T]) Print(w io.Writer, items []T) error {
	if !r.csv {
		return Draw(w, func(screen *Screen) { r.Draw(screen, items) })
	}
	header := r.header
	r.header = nil
	return writeCSV(w, header, items, r.Cells)
}

// Draw is Print for a table that is part of a larger screen.
func (r *Rows[T]) Draw(screen *Screen, items []T) {
	rows := make([][]Cell, len(items))
	for i, item := range items {
		rows[i] = r.Cells(item)
	}
	if screen.table(r.header, rows, r.widths); len(rows) > 0 {
		r.header = nil
	}
}

// Footer is what follows a list. Either function may be nil.
type Footer struct {
	// Summary is left out when only rows are wanted.
	Summary func(*Screen)
	// Omissions says what the list may lack. When only rows are wanted it goes to standard error.
	Omissions func(*Screen)
}

// PrintList prints items as a table or as CSV, and then the footer.
func PrintList[T any](command *cobra.Command, flags *ListFlags, items []T, footer Footer, columns []Column[T]) error {
	w := command.OutOrStdout()
	if err := NewRows(flags, columns).Print(w, items); err != nil {
		return err
	}
	if flags.RowsOnly() {
		w, footer.Summary = command.ErrOrStderr(), nil
	}
	return Draw(w, func(screen *Screen) {
		if footer.Summary != nil {
			if len(items) > 0 {
				screen.Linef(Plain, "")
			}
			footer.Summary(screen)
		}
		if footer.Omissions != nil {
			footer.Omissions(screen)
		}
	})
}
