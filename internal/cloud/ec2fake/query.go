package ec2fake

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// query reads a request's parameters. It removes each one that is read, so that done can refuse any that is left over.
type query struct {
	rest url.Values
	err  error
}

func (q *query) fail(code, format string, args ...any) {
	if q.err == nil {
		q.err = refuse(code, format, args...)
	}
}

// done returns the first thing that was wrong with the parameters.
func (q *query) done() error {
	if len(q.rest) > 0 {
		q.fail("UnknownParameter", "The parameter %s is not recognized", slices.Min(slices.Collect(maps.Keys(q.rest))))
	}
	return q.err
}

func (q *query) optional(name string) string {
	value := q.rest.Get(name)
	q.rest.Del(name)
	return value
}

func (q *query) required(name string) string {
	value := q.optional(name)
	if value == "" {
		q.fail("MissingParameter", "The request must contain the parameter %s", name)
	}
	return value
}

func (q *query) number(name, value string) int {
	number, err := strconv.Atoi(value)
	if err != nil && value != "" {
		q.fail("InvalidParameterValue", "Invalid value '%s' for %s", value, name)
	}
	return number
}

// list reads Name.1, Name.2 and so on.
func (q *query) list(name string) (values []string) {
	for i := 1; q.rest.Has(fmt.Sprint(name, ".", i)); i++ {
		values = append(values, q.optional(fmt.Sprint(name, ".", i)))
	}
	return values
}

func (q *query) tags() map[string]string {
	tags := map[string]string{}
	kind := q.optional("TagSpecification.1.ResourceType")
	for i := 1; q.rest.Has(fmt.Sprintf("TagSpecification.1.Tag.%d.Key", i)); i++ {
		key := q.required(fmt.Sprintf("TagSpecification.1.Tag.%d.Key", i))
		value := q.optional(fmt.Sprintf("TagSpecification.1.Tag.%d.Value", i))
		_, repeated := tags[key]
		if kind != "network-interface" || repeated || i > 50 || len(key) > 128 || len(value) > 256 || strings.HasPrefix(key, "aws:") {
			q.fail("InvalidParameterValue", "The tag '%s' is not valid here", key)
		}
		tags[key] = value
	}
	return tags
}

// filters maps a filter's name to its values, any of which may match.
type filters map[string]map[string]bool

// filters accepts only the names given. The name "tag:" stands for every tag.
func (q *query) filters(names ...string) filters {
	found, total := filters{}, 0
	for i := 1; q.rest.Has(fmt.Sprintf("Filter.%d.Name", i)); i++ {
		name := q.required(fmt.Sprintf("Filter.%d.Name", i))
		values := q.list(fmt.Sprintf("Filter.%d.Value", i))
		total += len(values)
		found[name] = map[string]bool{}
		for _, value := range values {
			found[name][value] = true
		}
		byTag := strings.HasPrefix(name, "tag:") && slices.Contains(names, "tag:")
		if !byTag && !slices.Contains(names, name) || len(values) == 0 {
			q.fail("InvalidParameterValue", "The filter '%s' is invalid", name)
		}
		if strings.ContainsAny(strings.Join(values, ""), `*?\`) {
			q.fail("InvalidParameterValue", "EC2 would take the filter '%s' for a pattern, which this fake does not implement", name)
		}
	}
	if total > 200 {
		q.fail("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
	}
	return found
}

func (f filters) match(field func(name string) string) bool {
	for name, values := range f {
		if !values[field(name)] {
			return false
		}
	}
	return true
}

// page is the part of a list that a request asks for.
type page struct {
	size  int
	after string
}

func (q *query) page(mostPerPage int) page {
	asked := q.optional("MaxResults")
	p := page{size: q.number("MaxResults", asked)}
	if asked != "" && (p.size < 5 || p.size > 1000) {
		q.fail("InvalidParameterValue", "MaxResults must be from 5 to 1000")
	}
	if asked != "" && mostPerPage > 0 {
		p.size = min(p.size, mostPerPage)
	}
	token := q.optional("NextToken")
	var ours bool
	if p.after, ours = strings.CutPrefix(token, "after:"); token != "" && !ours {
		q.fail("InvalidPaginationToken", "The token '%s' is invalid", token)
	}
	return p
}

// paginate returns the items that show gives for the sorted IDs on the page, and the token for the next page.
func paginate[T any](p page, ids []string, show func(id string) (T, bool)) (items []T, next string) {
	for _, id := range ids {
		if id <= p.after {
			continue
		}
		if item, shown := show(id); shown {
			if items = append(items, item); len(items) == p.size {
				return items, "after:" + id
			}
		}
	}
	return items, ""
}
