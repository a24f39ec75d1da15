package snapshot

import (
	"bytes"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// deviceCache has the devices that were parsed. In them and in their text, each identifier is replaced with its number.
type deviceCache struct {
	numbered cache[*pb.Device]
	buffer   []byte
}

// parse returns a new device for some valid JSON.
func (c *deviceCache) parse(text []byte) (*pb.Device, error) {
	device := &pb.Device{}
	if bytes.IndexByte(text, '\\') >= 0 {
		return device, unmarshal(text, device)
	}
	var values []string
	c.buffer, values = numberIdentifiers(c.buffer[:0], text)
	known, err := c.numbered.parse(c.buffer)
	if err != nil {
		return device, unmarshal(text, device) // This error quotes what the file really has.
	}
	proto.Merge(device, known)
	for identifier := range identifiers(device) {
		if *identifier != "" { // It is empty if the text lacks the field.
			number, _ := strconv.Atoi(*identifier)
			*identifier = values[number]
		}
	}
	return device, nil
}

// numberIdentifiers appends a device's JSON to numbered, with each identifier replaced by its index in values. The JSON
// must be valid and have no escapes, so that each quote starts or ends a string.
func numberIdentifiers(numbered, text []byte) (_ []byte, values []string) {
	copied, inIdentifiers := 0, false
	for end := -1; ; {
		gap := bytes.IndexByte(text[end+1:], '"')
		if gap < 0 {
			return append(numbered, text[copied:]...), values
		}
		start := end + 1 + gap + 1
		end = start + bytes.IndexByte(text[start:], '"')
		if isName := bytes.HasPrefix(bytes.TrimSpace(text[end+1:]), []byte(":")); isName {
			inIdentifiers = holdsIdentifiers(text[start:end])
		} else if inIdentifiers {
			numbered = strconv.AppendInt(append(numbered, text[copied:start]...), int64(len(values)), 10)
			values, copied = append(values, string(text[start:end])), end
		}
	}
}
