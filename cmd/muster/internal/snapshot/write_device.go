package snapshot

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// gapPattern finds where an identifier goes, and its number. JSON has quotes around it and YAML has none.
var gapPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"?` + marker + `(\d+)"?`) })

// template is the text of a device, with a gap between each two pieces.
type template struct {
	pieces pieces
	// gaps has the number of the identifier that belongs in each gap.
	gaps []int
}

// templates are keyed by the encoding of a device whose identifiers are replaced with markers.
type templates struct {
	mu       sync.RWMutex
	byDevice map[string]*template
}

func (e *encoder) appendDevice(text pieces, device *pb.Device) (pieces, error) {
	var values []string
	for identifier := range identifiers(device) {
		if isWord(*identifier) {
			values, *identifier = append(values, *identifier), marker+strconv.Itoa(len(values))
		}
	}
	t, err := e.templateOf(device)
	if err != nil {
		return nil, err
	}
	for i, number := range t.gaps {
		// YAML needs quotes around some, such as a MAC address that reads as a number.
		value, err := e.format.FromJSON([]byte(`"` + values[number] + `"`))
		if err != nil {
			return nil, err
		}
		text = append(text, t.pieces[i], bytes.TrimSuffix(value, []byte("\n")))
	}
	return append(text, t.pieces[len(t.gaps)]), nil
}

// isWord reports whether a string needs no escape and cannot be wrapped, so that it is written the same anywhere.
func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
}

func (e *encoder) templateOf(device *pb.Device) (*template, error) {
	key, err := proto.Marshal(device)
	if err != nil {
		return nil, err
	}
	e.templates.mu.RLock()
	known := e.templates.byDevice[string(key)]
	e.templates.mu.RUnlock()
	if known != nil {
		return known, nil
	}
	text, err := e.devices.item(device)
	if err != nil {
		return nil, err
	}
	t, end := &template{}, 0
	for _, gap := range gapPattern().FindAllSubmatchIndex(text, -1) {
		number, _ := strconv.Atoi(string(text[gap[2]:gap[3]])) // The pattern allows only digits.
		t.pieces, t.gaps, end = append(t.pieces, text[end:gap[0]]), append(t.gaps, number), gap[1]
	}
	t.pieces = append(t.pieces, text[end:])
	e.templates.mu.Lock()
	defer e.templates.mu.Unlock()
	e.templates.byDevice[string(key)] = t
	return t, nil
}
