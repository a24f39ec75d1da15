//go:build !linux

package probe

import "context"

// KernelEvents never signals: only Linux has them.
func KernelEvents(context.Context) <-chan struct{} { return nil }
