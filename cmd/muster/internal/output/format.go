// Package output prints a command's result as a table, CSV, JSON or YAML.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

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
	Wide  Format = "wide"
	CSV   Format = "csv"
	JSON  Format = "json"
	YAML  Format = "yaml"
)

// IsTable reports whether the format is for a person.
func (f *Format) IsTable() bool { return *f == Table || *f == Wide }

// IsStructured reports whether the format is JSON or YAML.
func (f *Format) IsStructured() bool { return *f == JSON || *f == YAML }

// AddFlag gives the -o flag to a command whose result is not a list.
func AddFlag(command *cobra.Command) *Format {
	format := new(Format)
	addFormatFlag(command, format, Table, JSON, YAML)
	return format
}

// addFormatFlag registers -o, whose default is the first of the allowed formats.
func addFormatFlag(command *cobra.Command, format *Format, allowed ...Format) {
	*format = allowed[0]
	flag := formatFlag{format, Each(allowed, func(f Format) string { return string(f) })}
	command.Flags().VarP(flag, "output", "o", flag.choices())
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(flag.allowed, cobra.ShellCompDirectiveNoFileComp))
}

// formatFlag implements pflag.Value.
type formatFlag struct {
	format  *Format
	allowed []string
}

func (f formatFlag) choices() string {
	last := len(f.allowed) - 1
	return strings.Join(f.allowed[:last], ", ") + " or " + f.allowed[last]
}

func (f formatFlag) Set(value string) error {
	if !slices.Contains(f.allowed, value) {
		return fmt.Errorf("must be %s", f.choices())
	}
	*f.format = Format(value)
	return nil
}

func (f formatFlag) String() string { return string(*f.format) }

func (formatFlag) Type() string { return "format" }

// Print writes value as JSON or YAML or, for the table format, calls draw. The value is a protobuf message, or anything
// that encoding/json accepts.
func (f *Format) Print(w io.Writer, value any, draw func(*Screen)) error {
	if f.IsTable() {
		return Draw(w, draw)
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
