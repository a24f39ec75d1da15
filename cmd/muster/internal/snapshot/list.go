package snapshot

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
)

// list writes the items of one of a listing's lists one at a time, indented and wrapped as they are in the whole.
type list struct {
	format output.Format
	// open and close are the JSON that puts a value into the list.
	open, close []byte
	// before, between and after are what the format then writes around the items.
	before, between, after []byte
}

func newList(format output.Format, open, closing string) (*list, error) {
	l := &list{format: format, open: []byte(open), close: []byte(closing)}
	sample, err := format.FromJSON([]byte(open + "1,2" + closing))
	l.before, sample, _ = bytes.Cut(sample, []byte("1"))
	l.between, l.after, _ = bytes.Cut(sample, []byte("2"))
	return l, err
}

func (l *list) item(message proto.Message) ([]byte, error) {
	encoded, err := output.Encode(message)
	if err != nil {
		return nil, err
	}
	text, err := l.format.FromJSON(slices.Concat(l.open, encoded, l.close))
	if err != nil {
		return nil, err
	}
	return text[len(l.before) : len(text)-len(l.after)], nil
}
