//go:build !linux

package scan

import "errors"

func linkNumVFs(int) (int32, error) { return 0, errors.ErrUnsupported }
