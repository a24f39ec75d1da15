package scan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// BenchmarkScan shows that time is linear. Each PCI domain is a GPU server among its chipset's functions.
func BenchmarkScan(b *testing.B) {
	const perDomain = 517
	for _, domains := range []int{1, 10} {
		b.Run(fmt.Sprint(domains*perDomain, " devices"), func(b *testing.B) {
			var machine sysfstest.Machine
			for domain := range domains {
				server := sysfstest.GPUServer()
				for i := 0; len(server) < perDomain; i++ {
					address := fmt.Sprintf("0000:%02x:%02x.%d", 0xf0+i/256, i/8%32, i%8)
					server = append(server, sysfstest.Device{Address: address, VendorID: "8086", DeviceID: "3250", ClassID: "0880"})
				}
				for _, device := range server {
					device.Address = fmt.Sprintf("%04x%s", domain, device.Address[4:])
					machine = append(machine, device)
				}
			}
			scanner, err := scan.New(write(b, machine).Root)
			require.NoError(b, err)
			for b.Loop() {
				inventory, err := scanner.Scan()
				require.NoError(b, err)
				require.Len(b, gpusOf(inventory), 8*domains)
			}
		})
	}
}

// BenchmarkRescanOfThisMachine includes the host's facts, of which a running kernel's are not all read at every scan.
func BenchmarkRescanOfThisMachine(b *testing.B) {
	scanner, err := scan.New("/")
	require.NoError(b, err)
	_, err = scanner.Scan()
	require.NoError(b, err)
	for b.Loop() {
		_, err := scanner.Scan()
		require.NoError(b, err)
	}
}
