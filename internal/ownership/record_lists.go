package ownership

import (
	"encoding/json"
	"slices"

	"github.com/nodemuster/nodemuster/internal/intern"
)

// A rule has the same keys, and a pool the same devices, on most of its nodes. These types are plain lists in JSON. They
// exist so that such a list is decoded and kept once, and not for each node.
type (
	// Keys is the keys of an Entry.
	Keys []Key
	// Addresses is the devices of a Pool.
	Addresses []string
	// Profiles is the profiles of a Pool.
	Profiles []Profile
)

var (
	recentKeys      intern.Recent[[]Key]
	recentAddresses intern.Recent[[]string]
	recentProfiles  intern.Recent[[]Profile]
)

// UnmarshalJSON implements json.Unmarshaler.
func (k *Keys) UnmarshalJSON(text []byte) (err error) {
	*k, err = decodeShared(&recentKeys, text)
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Addresses) UnmarshalJSON(text []byte) (err error) {
	*a, err = decodeShared(&recentAddresses, text)
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Profiles) UnmarshalJSON(text []byte) (err error) {
	*p, err = decodeShared(&recentProfiles, text)
	return err
}

// decodeShared returns a list with no room to spare, so that appending to it makes a copy.
func decodeShared[T any](recent *intern.Recent[[]T], text []byte) ([]T, error) {
	return recent.Share(string(text), func() (list []T, err error) {
		err = json.Unmarshal(text, &list)
		return slices.Clip(list), err
	})
}
