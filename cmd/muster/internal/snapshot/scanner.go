package snapshot

import (
	"cmp"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner copies JSON to text, except for the values that its caller takes out. Each leaves an empty value behind, so
// that protojson still sees every name, and refuses a duplicate. A value of an unexpected type is copied, for the same
// reason.
type scanner struct {
	json *jsontext.Decoder
	text []byte
}

func (s *scanner) copyValue() error {
	value, err := s.json.ReadValue()
	s.text = append(s.text, value...)
	return err
}

// copyObject calls read to copy or take the value of each member.
func (s *scanner) copyObject(read func(quotedName []byte) error) error {
	if s.json.PeekKind() != '{' {
		return s.copyValue()
	}
	s.text = append(s.text, '{')
	first := len(s.text)
	err := s.each('}', func() error {
		name, err := s.json.ReadValue()
		if err != nil {
			return err
		}
		if len(s.text) > first {
			s.text = append(s.text, ',')
		}
		s.text = append(append(s.text, name...), ':')
		return read(name)
	})
	s.text = append(s.text, '}')
	return err
}

// takeList calls take to read each item of a list.
func (s *scanner) takeList(take func() error) error {
	if s.json.PeekKind() != '[' {
		return s.copyValue()
	}
	s.text = append(s.text, "[]"...)
	return s.each(']', take)
}

// takeObject calls take to read an object.
func (s *scanner) takeObject(take func() error) error {
	if s.json.PeekKind() != '{' {
		return s.copyValue()
	}
	s.text = append(s.text, "{}"...)
	return take()
}

func (s *scanner) each(end jsontext.Kind, read func() error) error {
	_, err := s.json.ReadToken()
	for err == nil && s.json.PeekKind() != end {
		err = read()
	}
	if err == nil {
		_, err = s.json.ReadToken()
	}
	return err
}

func (s *scanner) checkEnd() error {
	if _, err := s.json.ReadToken(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errors.New("there is more text after the listing"))
	}
	return nil
}
