package nfd

import (
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// maxAnnotationBytes is NFD's limit on an annotation's value.
const maxAnnotationBytes = 1024

var wholeQuantity = regexp.MustCompile(`^[0-9]+([KMGTP]i|[kMGTP])?$`)

// dropInvalid adds the condition that the key and the value are valid. NFD drops only a key that is not, whereas a
// label rule would fail as a whole.
func (s *setting) dropInvalid() {
	valid := always
	switch v := s.value; {
	case s.field == pb.Field_FIELD_LABEL:
		valid = v.fitsLabel()
	case s.field == pb.Field_FIELD_ANNOTATION:
		valid = constant(len(v.prefix) <= maxAnnotationBytes)
	case v.isLiteral() && !wholeQuantity.MatchString(v.prefix):
		valid, s.value = wholeNumberOf(v.prefix)
	case v.kind == kindBoolean:
		valid = never
	case v.kind == kindText:
		valid = or(matchesPattern(v, wholeQuantity.String()), gap("resource %s may have a value that is not a whole number", s.fullKey.prefix))
	}
	if valid == never && s.when != never {
		s.rule.note("%s is dropped, as NFD refuses its value too", s.fullKey.prefix)
	}
	if !s.name.isLiteral() {
		// A label's name has the same form as its value, except that it cannot be empty.
		mayBeEmpty := s.name.prefix+s.name.suffix+s.name.sample == ""
		valid = and(valid, s.name.fitsLabel(), or(constant(!mayBeEmpty), not(isIn(s.name, ""))))
	}
	s.require(valid)
}

// wholeNumberOf rewrites a quantity such as 1.5Gi in digits, and returns the condition that it is valid.
func wholeNumberOf(text string) (*condition, value) {
	notWhole := gap("a resource is %.40q, which is not a whole number", text)
	if hugeExponent.MatchString(text) {
		return notWhole, literal("0")
	}
	quantity, err := resource.ParseQuantity(text)
	switch count := quantity.Value(); {
	case err != nil:
		return never, literal("0")
	case count < 0 || quantity.CmpInt64(count) != 0:
		return notWhole, literal("0")
	default:
		return always, literal(strconv.FormatInt(count, 10))
	}
}

// hugeExponent matches a quantity that would take too long to parse.
var hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)
