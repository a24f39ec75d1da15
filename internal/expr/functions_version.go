package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

var versionFunctions = []cel.EnvOption{
	cel.Function("isVersion", cel.Overload("isVersion_string", []*cel.Type{cel.StringType}, cel.BoolType,
		cel.UnaryBinding(func(text ref.Val) ref.Val {
			_, err := parseVersion(text.Value().(string))
			return types.Bool(err == nil)
		}))),
	cel.Function("compareVersions", cel.Overload("compareVersions_string_string", []*cel.Type{cel.StringType, cel.StringType}, cel.IntType,
		cel.BinaryBinding(func(a, b ref.Val) ref.Val {
			order, err := CompareVersions(a.Value().(string), b.Value().(string))
			if err != nil {
				return types.WrapErr(err)
			}
			return types.Int(order)
		}))),
}

// A version is a semantic version, except that it may start with v, lack its second and third numbers, and have zeros
// before them, as in 24.04. node-feature-discovery accepts the same, and imported rules depend on that.
const (
	prereleasePart  = `(?:0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)`
	buildPart       = `[0-9A-Za-z-]+`
	maxVersionBytes = 256
)

var versionPattern = regexp.MustCompile(`^v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?` +
	`(?:-` + prereleasePart + `(?:\.` + prereleasePart + `)*)?(?:\+` + buildPart + `(?:\.` + buildPart + `)*)?$`)

func parseVersion(text string) (numbers [3]uint64, err error) {
	var parts []string
	if len(text) <= maxVersionBytes {
		parts = versionPattern.FindStringSubmatch(text)
	}
	for i := 0; i < len(numbers) && parts != nil && err == nil; i++ {
		numbers[i], err = strconv.ParseUint("0"+parts[i+1], 10, 64)
	}
	if parts == nil || err != nil {
		return numbers, fmt.Errorf("%.80q is not a version", text)
	}
	return numbers, nil
}

// CompareVersions returns -1, 0 or 1 as one version is older than, the same as or newer than another. Only their three
// numbers count, because what follows in a kernel's version is its flavour and not a prerelease.
func CompareVersions(a, b string) (int, error) {
	left, err := parseVersion(a)
	if err != nil {
		return 0, err
	}
	right, err := parseVersion(b)
	return slices.Compare(left[:], right[:]), err
}
