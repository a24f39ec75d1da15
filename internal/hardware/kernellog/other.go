//go:build !linux

package kernellog

import (
	"errors"
	"os"

	"github.com/nodemuster/nodemuster/internal/wake"
)

// Only Linux has /dev/kmsg and inotify. Elsewhere a regular file is read every recheckInterval.

func isKmsg(os.FileInfo) bool { return false }

func openDevice(string, wake.Signal) (source, error) { return nil, errors.ErrUnsupported }

type noWatcher struct{}

func newWatcher(wake.Signal) watcher { return noWatcher{} }

func (noWatcher) watchFolder(string) {}
func (noWatcher) watchFile(string)   {}
func (noWatcher) close()             {}
