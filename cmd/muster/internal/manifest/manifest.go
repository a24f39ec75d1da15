// Package manifest reads Kubernetes objects from files, folders and standard input, as kubectl does.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
)

// MaxBytes bounds all the files of one Read together.
const MaxBytes = 16 << 20

var extensions = []string{"json", "yaml", "yml"}

// lineEnds turns every line ending into \n. YAML accepts all three, but the decoder splits documents only at \n, so it
// would lose every document after the first.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Document is one object, and where it was read.
type Document struct {
	unstructured.Unstructured

	File string
	// Number counts the file's documents from 1, leaving out empty ones.
	Number int
	// Item counts the items of a List from 1. It is 0 outside one.
	Item int
}

// Source names the document in a message: "gates.yaml, document 2".
func (d *Document) Source() string {
	source := fmt.Sprintf("%s, document %d", d.File, d.Number)
	if d.Item > 0 {
		source += fmt.Sprintf(", item %d", d.Item)
	}
	return source
}

// Files is the value of the flags -f and -R.
type Files struct {
	// Paths are files, folders, or "-" for standard input.
	Paths     []string
	Recursive bool
}

// AddFlags gives a command -f and -R.
func (f *Files) AddFlags(command *cobra.Command) {
	command.Flags().StringSliceVarP(&f.Paths, "filename", "f", nil, "a `file`, a folder, or - for standard input; may be repeated")
	command.Flags().BoolVarP(&f.Recursive, "recursive", "R", false, "read the folders inside a folder too")
	_ = command.MarkFlagFilename("filename", extensions...)
}

// Read returns the objects in the files, in order. Of a folder it reads the .json, .yaml and .yml files.
// Every document must be a Kubernetes object.
func (f *Files) Read(stdin io.Reader) ([]*Document, error) {
	documents, unparsed, err := f.ReadAny(stdin)
	if err != nil {
		return nil, err
	}
	if len(unparsed) > 0 {
		return nil, unparsed[0]
	}
	for _, document := range documents {
		if document.GetKind() == "" || document.GetAPIVersion() == "" {
			return nil, fmt.Errorf("%s: not a Kubernetes object: it needs apiVersion and kind", document.Source())
		}
	}
	return documents, nil
}

// ReadAny is Read for a folder that holds other files too. It also returns the documents that are not
// Kubernetes objects. A document that cannot be parsed ends only its own file, and adds an error to unparsed.
func (f *Files) ReadAny(stdin io.Reader) (documents []*Document, unparsed []error, err error) {
	r := reader{left: MaxBytes, recursive: f.Recursive}
	for _, path := range f.Paths {
		if path == "-" {
			err = r.stream("standard input", stdin)
		} else {
			err = r.path(path)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return r.documents, r.unparsed, nil
}

// Text turns a file into UTF-8 if its byte-order mark says that it is UTF-16, as what Windows PowerShell redirects is.
// It drops the mark, and passes a file that has none through unchecked.
func Text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

type reader struct {
	left      int64
	recursive bool
	documents []*Document
	unparsed  []error
}

func (r *reader) path(path string) error {
	file, err := os.Open(path) //nolint:gosec // The user names the files.
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.stream(path, file)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		wanted := slices.Contains(extensions, strings.TrimPrefix(filepath.Ext(entry.Name()), "."))
		if entry.IsDir() {
			wanted = r.recursive
		}
		if wanted {
			if err := r.path(filepath.Join(path, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) stream(name string, file io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(file, r.left+1))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if r.left -= int64(len(content)); r.left < 0 {
		return fmt.Errorf("%s: the files contain more than the limit of %d MiB", name, MaxBytes>>20)
	}
	if content, err = io.ReadAll(Text(bytes.NewReader(content))); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	text := lineEnds.Replace(strings.ToValidUTF8(string(content), "\uFFFD"))
	if r.left -= aliasBytes(text); r.left < 0 {
		return fmt.Errorf("%s: with their aliases written out, the files contain more than the limit of %d MiB", name, MaxBytes>>20)
	}
	if err := r.parse(name, text); err != nil {
		r.unparsed = append(r.unparsed, err)
	}
	return nil
}

func (r *reader) parse(name, text string) error {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for place := (Document{File: name, Number: 1}); ; {
		var raw json.RawMessage
		var value any
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", place.Source(), err)
		case len(raw) == 0 || string(raw) == "null":
			continue
		}
		if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &value); err != nil {
			return fmt.Errorf("%s: %w", place.Source(), err)
		}
		if err := r.add(place, value); err != nil {
			return err
		}
		place.Number++
	}
}

// add keeps a document, or the items of a List.
func (r *reader) add(document Document, value any) error {
	document.Object, _ = value.(map[string]any)
	itemKind, isList := strings.CutSuffix(document.GetKind(), "List")
	items, hasItems := document.Object["items"]
	if !isList || !hasItems {
		r.documents = append(r.documents, &document)
		return nil
	}
	list, ok := items.([]any)
	if !ok && items != nil {
		return fmt.Errorf("%s: items must be a list", document.Source())
	}
	for i, item := range list {
		// The API server leaves the type out of the items of a typed list.
		if object, ok := item.(map[string]any); ok && object["kind"] == nil && object["apiVersion"] == nil {
			object["kind"], object["apiVersion"] = itemKind, document.GetAPIVersion()
		}
		if err := r.add(Document{File: document.File, Number: document.Number, Item: i + 1}, item); err != nil {
			return err
		}
	}
	return nil
}
