package output

import (
	"fmt"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// longestValue is how many characters of a value a line shows. JSON and YAML show the whole value.
const longestValue = 64

// Fact formats a key and its value in kubectl's syntax: "label a=b", "taint a=b:NoSchedule".
func Fact(field pb.Field, key, value string) string {
	if field == pb.Field_FIELD_TAINT {
		name, effect := ownership.SplitTaintID(key)
		return "taint " + strings.TrimSuffix(name+"="+value, "=") + ":" + effect
	}
	if field == pb.Field_FIELD_NIC {
		return key + ": " + shorten(value)
	}
	return Key(field, key) + "=" + shorten(value)
}

// Key formats a key without its value: "label a".
func Key(field pb.Field, key string) string {
	return strings.ToLower(strings.TrimPrefix(field.String(), "FIELD_")) + " " + key
}

// Sign returns the mark of a change in a diff, and its style.
func Sign(change *pb.Change) (string, Style) {
	switch {
	case change.From == nil:
		return "+", Good
	case change.To == nil:
		return "-", Bad
	default:
		return "~", Warning
	}
}

// Change formats a change as a line of a diff.
func Change(change *pb.Change) Cell {
	sign, style := Sign(change)
	text := sign + " " + Fact(change.GetField(), change.GetKey(), change.GetTo())
	if change.To == nil {
		text = sign + " " + Fact(change.GetField(), change.GetKey(), change.GetFrom())
	} else if change.From != nil {
		text += fmt.Sprintf(" (was %s)", shorten(change.GetFrom()))
	}
	return Cell{Text: text, Style: style}
}

func shorten(value string) string {
	if short := fmt.Sprintf("%.*s", longestValue, value); short != value {
		return short + "..."
	}
	return value
}
