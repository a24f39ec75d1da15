//go:build captures

package hardware

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/jaypipes/ghw"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
)

// BenchmarkCapture scans the 517 devices of an 8-GPU server. ghw needs a pci.ids on this machine.
func BenchmarkCapture(b *testing.B) {
	sysroot := unpack(b, "derived-dell-8xh100")

	b.Run("rescan", func(b *testing.B) {
		scanner, err := scan.New(sysroot)
		require.NoError(b, err)
		_, err = scanner.Scan()
		require.NoError(b, err)
		for b.Loop() {
			_, err := scanner.Scan()
			require.NoError(b, err)
		}
	})
	b.Run("first scan, with names", func(b *testing.B) {
		for b.Loop() {
			_, err := scan.Once(sysroot)
			require.NoError(b, err)
		}
	})
	b.Run("ghw", func(b *testing.B) {
		options := []any{ghw.WithChroot(sysroot), ghw.WithLogger(slog.New(slog.DiscardHandler))}
		for b.Loop() {
			pci, pciErr := ghw.PCI(options...)
			_, gpuErr := ghw.GPU(options...)
			_, acceleratorErr := ghw.Accelerator(options...)
			_, networkErr := ghw.Network(options...)
			_, topologyErr := ghw.Topology(options...)
			require.NoError(b, errors.Join(pciErr, gpuErr, acceleratorErr, networkErr, topologyErr))
			require.Len(b, pci.Devices, 517)
		}
	})
}
