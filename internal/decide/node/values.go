package node

import (
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/intern"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// validValues saves matching the same few values against a pattern on every node.
var validValues intern.Recent[bool]

func checkValue(key ownership.Key, value string) error {
	if key.Field == pb.Field_FIELD_ANNOTATION {
		return nil
	}
	if valid, _ := validValues.Share(value, func() (bool, error) { return len(validation.IsValidLabelValue(value)) == 0, nil }); !valid {
		return fmt.Errorf("%.80q is not a valid value", value)
	}
	return nil
}

// wholeQuantity admits no exponent, since parsing a large one takes a long time.
var wholeQuantity = regexp.MustCompile(`^[0-9]{1,18}(\.[0-9]{1,9})?([KMGTP]i|[kMGTP])?$`)

// normalValue checks a value, and returns it as it will be read back from the node. A resource's is in plain digits.
func normalValue(key ownership.Key, value string) (string, error) {
	if key.Field != pb.Field_FIELD_RESOURCE {
		return value, checkValue(key, value)
	}
	if wholeQuantity.MatchString(value) {
		quantity := resource.MustParse(value)
		if count := quantity.Value(); count >= 0 && count < 1e18 && quantity.CmpInt64(count) == 0 {
			return strconv.FormatInt(count, 10), nil
		}
	}
	return "", fmt.Errorf("%.80q is not a whole number", value)
}

// withAdvice words the error of a value that an expression gave.
func withAdvice(key ownership.Key, err error) string {
	if key.Field == pb.Field_FIELD_LABEL {
		return fmt.Sprintf("%s: %v; labelValue() makes any text valid", key, err)
	}
	return fmt.Sprintf("%s: %v", key, err)
}
