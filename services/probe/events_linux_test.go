package probe

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

func TestWhichEventsMatter(t *testing.T) {
	message := func(kind uint16, prefixLength byte) []byte {
		header, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{Len: unix.SizeofNlMsghdr + 4, Type: kind})
		return append(header, unix.AF_INET, prefixLength, 0, 0)
	}
	assert.True(t, isNetworkChange(message(unix.RTM_NEWADDR, 24)))
	assert.True(t, isNetworkChange(message(unix.RTM_DELROUTE, 0)), "the default route")
	assert.False(t, isNetworkChange(message(unix.RTM_NEWROUTE, 32)), "a pod's route")

	assert.True(t, isDeviceChange([]byte("remove@/devices/pci0000:16/0000:19:00.0\x00ACTION=remove\x00SUBSYSTEM=pci\x00SEQNUM=7\x00")))
	assert.False(t, isDeviceChange([]byte("add@/devices/virtual/block/loop0\x00ACTION=add\x00SUBSYSTEM=block\x00SEQNUM=8\x00")))
}
