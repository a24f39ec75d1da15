// Package output prints a command's result as a table, JSON or YAML.
package output

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	kjson "sigs.k8s.io/json"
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
	text, err := f.Marshal(value)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

// Marshal returns what Print writes for JSON or YAML.
func (f *Format) Marshal(value any) ([]byte, error) {
	encoded, err := Encode(value)
	if err != nil {
		return nil, err
	}
	return f.FromJSON(encoded)
}

// FromJSON returns some JSON as YAML, or else indented, which also removes the spaces that protojson adds at random.
func (f *Format) FromJSON(encoded []byte) ([]byte, error) {
	if *f != YAML {
		indented, err := jsontext.AppendFormat(make([]byte, 0, 2*len(encoded)), encoded, indentOnly...)
		return append(indented, '\n'), err
	}
	// A YAML parser could read the JSON too, but it is slow, and refuses some characters that JSON does not escape.
	var value any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(encoded, &value); err != nil {
		return nil, err
	}
	return yaml.Marshal(value)
}

var indentOnly = []jsontext.Options{jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true)}

// Encode returns a value as compact JSON. A protobuf message includes the fields that have their default value.
func Encode(value any) ([]byte, error) {
	if message, ok := value.(proto.Message); ok {
		return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	}
	return json.Marshal(value)
}
