// Package output prints a command's result as a table, JSON or YAML.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"
)

// Format is the value of the -o flag.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	YAML  Format = "yaml"
)

// AddFlag gives a command the -o flag.
func AddFlag(command *cobra.Command) *Format {
	format := Table
	command.Flags().VarP(&format, "output", "o", "table, json or yaml")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	return &format
}

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	switch format := Format(value); format {
	case Table, JSON, YAML:
		*f = format
		return nil
	default:
		return errors.New("must be table, json or yaml")
	}
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Print writes value as JSON or YAML or, for the table format, calls draw. The value is a protobuf message, or anything
// that encoding/json accepts.
func (f *Format) Print(w io.Writer, value any, draw func(*Screen)) error {
	if *f == Table {
		screen := newScreen(w)
		draw(screen)
		_, err := screen.text.WriteTo(w)
		return err
	}
	encoded, err := Encode(value)
	if err != nil {
		return err
	}
	if *f == YAML {
		if encoded, err = yaml.JSONToYAML(encoded); err == nil {
			_, err = w.Write(encoded)
		}
		return err
	}
	// Indenting also removes the spaces that protojson adds at random.
	var indented bytes.Buffer
	if err := json.Indent(&indented, encoded, "", "  "); err != nil {
		return err
	}
	indented.WriteByte('\n')
	_, err = indented.WriteTo(w)
	return err
}

// Encode returns a value as compact JSON. A protobuf message includes the fields that have their default value.
func Encode(value any) ([]byte, error) {
	if message, ok := value.(proto.Message); ok {
		return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	}
	return json.Marshal(value)
}
