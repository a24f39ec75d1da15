package probe

import (
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// host logs each fact that differs. A scan that failed has no host, and its error has been logged.
func (c *changeLog) host(before, after *nodemusterv1.Host) {
	if before == nil || after == nil || proto.Equal(before, after) {
		return
	}
	for _, change := range differences(before, after) {
		switch {
		case isListed(change.path, before.GetUnknown(), before.GetAbsent(), after.GetUnknown(), after.GetAbsent()):
			// The line about unknown or absent says that the whole fact came or went.
		case change.isList:
			from, to := strings.Split(change.from, listSeparator), strings.Split(change.to, listSeparator)
			c.add(slog.LevelInfo, "a host fact changed", "field", change.path, "added", missingFrom(from, to), "removed", missingFrom(to, from))
		default:
			c.add(slog.LevelInfo, "a host fact changed", "field", change.path, "from", orUnset(change.from), "to", orUnset(change.to))
		}
	}
}

// isListed reports whether a path, such as kernel.config[NO_HZ], is within one of the facts in the lists.
func isListed(path string, lists ...[]string) bool {
	fact, _, _ := strings.Cut(path, "[")
	return slices.ContainsFunc(lists, func(facts []string) bool { return slices.Contains(facts, fact) })
}

// missingFrom joins the items that are not in a list.
func missingFrom(list, items []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(list, item) }), listSeparator)
}

// featureFiles logs the files that came, went or changed, and what is wrong with each when that first appears.
func (c *changeLog) featureFiles(before, after *nodemusterv1.Inventory) {
	if err := after.GetFeatureFilesError(); err != "" {
		if err != before.GetFeatureFilesError() && after.GetHost() != nil {
			c.add(slog.LevelWarn, "cannot read the feature files", "error", err)
		}
		return
	}
	earlier := map[string]*nodemusterv1.FeatureSource{}
	for _, file := range before.GetFeatureFiles() {
		earlier[file.GetName()] = file
	}
	for _, file := range after.GetFeatureFiles() {
		was := earlier[file.GetName()]
		delete(earlier, file.GetName())
		if was == nil {
			c.add(slog.LevelInfo, "a feature file came", "file", file.GetName(), "labels", strconv.Itoa(len(file.GetLabels())))
		} else if keys := changedKeys(was.GetLabels(), file.GetLabels()); len(keys) > 0 {
			c.add(slog.LevelInfo, "a feature file changed", "file", file.GetName(), "keys", strings.Join(keys, listSeparator))
		}
		if file.GetExpired() && !was.GetExpired() {
			c.add(slog.LevelInfo, "a feature file has expired labels", "file", file.GetName())
		}
		if file.GetError() != "" && file.GetError() != was.GetError() {
			c.add(slog.LevelWarn, "a feature file has an error", "file", file.GetName(), "error", file.GetError())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		c.add(slog.LevelInfo, "a feature file went", "file", name)
	}
}

// changedKeys returns the sorted keys that only one map has, or whose values differ.
func changedKeys[V comparable](before, after map[string]V) []string {
	var keys []string
	for key, old := range before {
		if value, ok := after[key]; !ok || value != old {
			keys = append(keys, key)
		}
	}
	for key := range after {
		if _, ok := before[key]; !ok {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
