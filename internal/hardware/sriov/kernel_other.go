//go:build !linux

package sriov

import (
	"errors"
	"os"
)

// Other systems can read a copied sysroot and compare it, but cannot apply a change.

func describeLink(int) (link, error)             { return link{}, errors.ErrUnsupported }
func listAddresses() (map[int]string, error)     { return nil, errors.ErrUnsupported }
func listHiddenUppers() (map[int]string, error)  { return nil, errors.ErrUnsupported }
func countRDMAUsers() (map[string]uint64, error) { return nil, errors.ErrUnsupported }
func tryLock(*os.File) error                     { return errors.ErrUnsupported }
func isLocked(*os.File) bool                     { return false }

// LinkNumVFs needs Linux.
func LinkNumVFs(int) (int, error) { return 0, errors.ErrUnsupported }
