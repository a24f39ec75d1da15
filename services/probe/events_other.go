//go:build !linux

package probe

import (
	"context"

	"github.com/nodemuster/nodemuster/internal/wake"
)

// KernelEvents never signals: only Linux has them.
func KernelEvents(context.Context) wake.Signal { return nil }

// WatchFeatureFiles does nothing, so changes show at the next periodic scan.
func WatchFeatureFiles(context.Context, string, wake.Signal) {}
