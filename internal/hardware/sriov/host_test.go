package sriov

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestHungReadIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree, err := sysfstest.PlainVM().Write(t.TempDir())
		require.NoError(t, err)
		host, err := Open(tree.Root, Options{})
		require.NoError(t, err)
		var started atomic.Int32
		resume := make(chan struct{})
		read := func() (int32, error) {
			number := started.Add(1)
			<-resume
			return number, nil
		}
		for range 2 {
			_, err := readInTime(t.Context(), host, "0000:00:02.0", read)
			assert.Equal(t, &Problem{Hung, "reading the device has not returned within 1m0s"}, err)
		}
		_, err = host.Read(t.Context(), "0000:00:03.0")
		require.NoError(t, err)

		close(resume)
		number, err := readInTime(t.Context(), host, "0000:00:02.0", read)
		require.NoError(t, err)
		assert.EqualValues(t, 2, number)
	})
}
