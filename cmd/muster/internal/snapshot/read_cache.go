package snapshot

import (
	"errors"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// mostCachedBytes bounds a cache's text, for a fleet whose nodes have nothing in common.
const mostCachedBytes = 8 << 20

// cache has the messages that were parsed, by their text. The zero cache is ready.
type cache[M proto.Message] struct {
	byText map[string]M
	bytes  int
}

// parse returns the same message whenever it is given the same text.
func (c *cache[M]) parse(text []byte) (M, error) {
	message, known := c.byText[string(text)]
	if known {
		return message, nil
	}
	message = message.ProtoReflect().New().Interface().(M)
	if err := unmarshal(text, message); err != nil {
		return message, err
	}
	if c.bytes += len(text); c.byText == nil || c.bytes > mostCachedBytes {
		c.byText, c.bytes = map[string]M{}, len(text)
	}
	c.byText[string(text)] = message
	return message, nil
}

// position matches the prefix, and the line and column, in an error from protojson.
var position = regexp.MustCompile(`^proto:.| ?\(line \d+:\d+\)`)

// unmarshal parses a piece of the file. It leaves the position out of an error, because that counts from the piece.
func unmarshal(text []byte, message proto.Message) error {
	if err := protojson.Unmarshal(text, message); err != nil {
		return errors.New(strings.TrimPrefix(position.ReplaceAllString(err.Error(), ""), ": "))
	}
	return nil
}
