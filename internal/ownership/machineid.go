package ownership

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// MachineID is what tells one machine from another. Any part may be unknown.
type MachineID struct {
	SystemUUID string `json:"systemUUID,omitempty"`
	ProviderID string `json:"providerID,omitempty"`
	MachineID  string `json:"machineID,omitempty"`
}

// Differs reports whether the machine behind a node's name is surely not the one that it was: an
// identifier differs, and nothing that can be trusted matches. A reinstall changes the machineID and a
// new mainboard changes the systemUUID, and the disks survive both.
//
// A machineID comes with the disk image, so it proves nothing when other Nodes have it too.
func (m MachineID) Differs(now MachineID, nodeName string, sharesMachineID bool) bool {
	system, provider, machine := compareIDs(m.SystemUUID, now.SystemUUID), compareIDs(m.ProviderID, now.ProviderID), compareIDs(m.MachineID, now.MachineID)
	switch {
	case system == idsMatch, machine == idsMatch && !sharesMachineID:
		return false
	case provider == idsMatch:
		return system == idsDiffer && isReused(now.ProviderID, nodeName)
	default:
		return system == idsDiffer || provider == idsDiffer || machine == idsDiffer
	}
}

// HasOtherDevices is Differs for what is known of a machine's devices, which go with its mainboard more than with its
// disks. A Node's provider id cannot change, and an image can bring its machineID to a new instance, so neither of those
// outweighs a new systemUUID on its own.
func (m MachineID) HasOtherDevices(now MachineID, nodeName string, sharesMachineID bool) bool {
	if compareIDs(m.SystemUUID, now.SystemUUID) != idsDiffer {
		return m.Differs(now, nodeName, sharesMachineID)
	}
	return sharesMachineID || compareIDs(m.MachineID, now.MachineID) != idsMatch || compareIDs(m.ProviderID, now.ProviderID) == idsDiffer
}

// Updated returns the ids to store for a machine that does not differ from this one. A provider id that arrives after
// the others is not worth a write of its own.
func (m MachineID) Updated(now MachineID) MachineID {
	updated := MachineID{SystemUUID: cmp.Or(now.SystemUUID, m.SystemUUID), ProviderID: m.ProviderID, MachineID: cmp.Or(now.MachineID, m.MachineID)}
	if updated != m || m.SystemUUID == "" {
		updated.ProviderID = cmp.Or(now.ProviderID, m.ProviderID)
	}
	return updated
}

// isReused reports whether a new machine may get the provider id of the one that it replaces. A scale
// set numbers its machines, and GCE, k3s and others make the id from the node's name. On AWS it is
// the other way round: the name may be made from the id.
func isReused(providerID, nodeName string) bool {
	id := strings.ToLower(providerID)
	host, _, _ := strings.Cut(nodeName, ".")
	fromName := strings.HasSuffix(id, "/"+nodeName) || strings.HasSuffix(id, "/"+host)
	return strings.Contains(id, "/virtualmachinescalesets/") || fromName && Provider(id) != "aws"
}

type idComparison int

const (
	idUnknown idComparison = iota
	idsMatch
	idsDiffer
)

func compareIDs(a, b string) idComparison {
	switch {
	case a == "" || b == "":
		return idUnknown
	case strings.EqualFold(a, b) || strings.EqualFold(swapByteOrder(a), b):
		return idsMatch
	default:
		return idsDiffer
	}
}

var trailingUUID = regexp.MustCompile(`(?i)([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?[0-9a-f]{4}-?[0-9a-f]{12}$`)

// swapByteOrder reverses the bytes in each of the first three groups of the UUID that ends an id.
// SMBIOS changed their order in version 2.6, so new firmware or a new kernel can report the same UUID the other way round.
func swapByteOrder(id string) string {
	swapped, groups := []byte(id), trailingUUID.FindStringSubmatchIndex(id)
	for i := 2; i < len(groups); i += 2 {
		bytes, _ := hex.DecodeString(id[groups[i]:groups[i+1]]) // The pattern admits only pairs of hex digits.
		slices.Reverse(bytes)
		hex.Encode(swapped[groups[i]:], bytes)
	}
	return string(swapped)
}
