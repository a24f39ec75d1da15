package feature

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// parser reads a feature file in node-feature-discovery's format. Each line is key or key=value, a comment, or a
// directive that starts with "# +".
type parser struct {
	now    time.Time
	labels map[string]string
	// expiry applies to every line below its directive, and noLabel only to the next that has not expired.
	expiry  *time.Time
	noLabel bool

	problem    string
	expired    bool
	nextExpiry time.Time
}

// parseFile returns what a file offers now. nextExpiry is when a label of it next expires, or zero if none will.
func parseFile(name string, content []byte, now time.Time) (source *pb.FeatureSource, nextExpiry time.Time) {
	// Editors on Windows start a file with a byte order mark, and PowerShell writes UTF-16.
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		content = decoded
	}
	p := parser{now: now, labels: map[string]string{}}
	for line := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		if directive, ok := strings.CutPrefix(line, "# +"); ok {
			p.directive(directive)
		} else if line != "" && line[0] != '#' {
			p.label(line)
		}
	}
	source = NewSource("", name, p.labels)
	source.Error, source.Expired = cmp.Or(source.GetError(), p.problem), p.expired
	return source, p.nextExpiry
}

func (p *parser) directive(directive string) {
	switch name, value, _ := strings.Cut(directive, "="); name {
	case "no-label":
		p.noLabel = true
	case "no-feature":
		// That hides the next line from NodeFeatureRules. It is still a label.
	case "expiry-time":
		if expiry, err := time.Parse(time.RFC3339, strings.TrimSpace(value)); err == nil {
			p.expiry = &expiry
		} else {
			p.problem = cmp.Or(p.problem, fmt.Sprintf("the expiry time %.80q is not like 2030-01-02T15:04:05Z", value))
		}
	default:
		p.problem = cmp.Or(p.problem, fmt.Sprintf("%.80q is not a directive", "+"+name))
	}
}

func (p *parser) label(line string) {
	if p.expiry != nil && p.expiry.Before(p.now) {
		p.expired = true
		return
	}
	if p.expiry != nil && (p.nextExpiry.IsZero() || p.expiry.Before(p.nextExpiry)) {
		p.nextExpiry = *p.expiry
	}
	switch key, value, hasValue := strings.Cut(line, "="); {
	case p.noLabel:
		delete(p.labels, key)
		p.noLabel = false
	case hasValue:
		p.labels[key] = value
	default:
		p.labels[key] = "true"
	}
}
