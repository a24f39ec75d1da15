// Package flagvalue holds the kinds of flag that several of muster's commands have.
package flagvalue

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/nodemuster/nodemuster/internal/duration"
)

// Duration registers a flag like pflag's DurationVar, but one that also takes days, as in 30d.
func Duration(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, usage string) {
	*target = value
	flags.Var((*durationValue)(target), name, usage)
}

type durationValue time.Duration

func (d *durationValue) Set(text string) error {
	parsed, err := duration.Parse(text)
	*d = durationValue(parsed)
	return err
}

// String returns "0" for no time, which pflag takes to mean that there is no default to show.
func (d *durationValue) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (*durationValue) Type() string { return "duration" }
