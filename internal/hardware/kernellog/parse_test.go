package kernellog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// parseTexts gives one parser each text as a record of the kernel's, and returns what the last one reports.
func parseTexts(texts ...string) (found *pb.Fault) {
	p := parser{gpuIn: func(slot string) string { return map[string]string{"0000:07:01": "0000:07:01.3"}[slot] }}
	for i, text := range texts {
		found = p.parse(record{fromKernel: true, sequence: uint64(i), text: []byte(text)})
	}
	return found
}

const (
	lostFirst  = "NVRM: The NVIDIA GPU 0000:2a:00.0"
	lostSecond = "NVRM: (PCI ID: 10de:2330) installed in this system has"
	lostThird  = "NVRM: fallen off the bus and is not responding to commands."
	nvlinkTail = " XC0 i0 Link 03 (0x00000004 0x00000008 0x00000000 0x00000000)"
	recovery   = "GPU recovery action changed from "
)

var samples = map[string]string{
	xid(0x1b, 79, "pid='<unknown>', name=<unknown>, GPU has fallen off the bus."): "Fatal Xid 79@0000:1b:00.0",
	xid(0x1b, 31, "pid=7, name=train, Ch 00000008, MMU Fault"):                    "Notice Xid 31@0000:1b:00.0",
	"NVRM: Xid (0000:1b:00): 48, a double bit error":                              "Fatal Xid 48@0000:1b:00.0",
	"NVRM: Xid (PCI:1b:00): 48":                                                   "Fatal Xid 48@0000:1b:00.0",
	"NVRM: Xid (PCI:0000000A:CB:00): 48, x":                                       "Fatal Xid 48@000a:cb:00.0",
	"NVRM: Xid (PCI:10000:cb:00): 48, x":                                          "Fatal Xid 48@10000:cb:00.0",
	"NVRM: Xid (PCI:0000:07:01): 48, x":                                           "Fatal Xid 48@0000:07:01.3",
	"NVRM: Xid (PCI:0000:07:01.2): 48, x":                                         "Fatal Xid 48@0000:07:01.2",
	"NVRM: Xid (PCI:0000:1b:00 GPU-I:05): 94, Contained":                          "Notice Xid 94@0000:1b:00.0",
	"NVRM: Xid (PCI:0000:1b:00 GPU-I:05 GPU-CI:01): 95, pid=1, name=a, x":         "Fatal Xid 95@0000:1b:00.0",
	"NVRM: Xid (PCI:0000:1b:00): 4294967375, 79 in 32 bits":                       "",

	xid(1, 145, "RLW_RXPIPE Nonfatal"+nvlinkTail):                         "Notice Xid 145@0000:01:00.0",
	xid(1, 149, "NETIR_LINK_EVT  Fatal  "+nvlinkTail):                     "Fatal Xid 149@0000:01:00.0",
	xid(1, 149, "says neither"):                                           "Fatal Xid 149@0000:01:00.0",
	xid(1, 48, "Nonfatal"):                                                "Fatal Xid 48@0000:01:00.0",
	xid(1, 154, recovery+"0x0 (None) to 0x1 (GPU Reset Required)"):        "Fatal Xid 154@0000:01:00.0",
	xid(1, 154, recovery+"0x0 (None) to 0x2 (Node Reboot Required)"):      "Fatal Xid 154@0000:01:00.0",
	xid(1, 154, recovery+"0x0 (None) to 0x4 (Drain and Reset)"):           "Fatal Xid 154@0000:01:00.0",
	xid(1, 154, recovery+"0x0 (None) to 0x3 (Drain P2P)"):                 "Notice Xid 154@0000:01:00.0",
	xid(1, 154, recovery+"0x1 (GPU Reset Required) to 0x0 (None)"):        "Notice Xid 154@0000:01:00.0",
	xid(1, 154, recovery+"0x1 (GPU Reset Required) to 0x0 (None)"+`\x0a`): "Notice Xid 154@0000:01:00.0",

	"NVRM: GPU 0000:2a:00.0: GPU has fallen off the bus.":                  "Fatal Xid 79@0000:2a:00.0",
	"NVRM: GPU at 00000000:2A:00.0 has fallen off the bus.":                "Fatal Xid 79@0000:2a:00.0",
	lostFirst + `\x0a` + lostSecond + `\x0a` + lostThird:                   "Fatal Xid 79@0000:2a:00.0",
	lostFirst + ` (PCI ID: 10de:06c0)\x0aNVRM: installed is not supported`: "",
	"NVRM: GPU 0000:2a:00.0: RmInitAdapter failed!":                        "",
	lostThird: "",

	"nvidia-nvswitch3: SXid (PCI:0000:c4:00.0): 20034, Fatal, Link 30 LTSSM Fault Up":  "Fatal SXid 20034@0000:c4:00.0",
	"nvidia-nvswitch3: SXid (PCI:0000:c4:00.0): 12028, Non-fatal, Link 32 PRIV error":  "Notice SXid 12028@0000:c4:00.0",
	"nvidia-nvswitch3: SXid (PCI:0000:c4:00.0): 20034, Severity 1 Engine instance 30":  "Notice SXid 20034@0000:c4:00.0",
	"nvidia-nvswitch12: SXid (PCI:0000:c4:00.0): 23001, Severity 1 Engine instance 30": "Fatal SXid 23001@0000:c4:00.0",
	"nvidia-nvswitch3: open (major=510)":                                               "",

	"mlx5_core 0000:5e:00.1: poll_health:801:(pid 0): device's health compromised - reached miss count":                  "Fatal Mlx5Error@0000:5e:00.1",
	"mlx5_core 0000:5e:00.1: print_health_info:431:(pid 0): synd 0x8: unrecoverable hardware error":                      "Fatal Mlx5Error@0000:5e:00.1",
	"mlx5_core 0000:5e:00.1: wait_func:1189:(pid 9): ACCESS_REG(0x805) timeout. Will cause a leak of a command resource": "Fatal Mlx5Error@0000:5e:00.1",
	"mlx5_core 0000:5e:00.1: mlx5_cmd_out_err:838:(pid 9): ACCESS_REG(0x805) op_mod(0x1) failed":                         "",
	"mlx5_core 0000:5e:00.1 eth0: Link down": "",

	"NEURON_HW_ERR=HBM_UNCORRECTABLE_ERROR hostname=a nd-id=3 nc-id=0": "Fatal NeuronError@",
	"2026-03-01T10:00:00Z NEURON_HW_ERR=DMA_ERROR nd-id=3":             "Fatal NeuronError@",
	"neuron:ncdev_printk: NEURON_HW_ERR=NC_UNCORRECTABLE_ERROR":        "Fatal NeuronError@",
	"NEURON_HW_ERR=SOMETHING_ELSE nd-id=3":                             "",
}

func TestParse(t *testing.T) {
	for text, want := range samples {
		assert.Equal(t, want, strings.Join(brief(parseTexts(text)), ""), text)
	}
}

func TestMessages(t *testing.T) {
	for text, want := range map[string]string{
		xid(1, 79, "pid='<unknown>', name=<unknown>, GPU has fallen off the bus."):     "GPU has fallen off the bus.",
		xid(1, 31, `pid=7, name=a\x0ab, MMU Fault`):                                    `pid=7, name=a\x0ab, MMU Fault`,
		xid(1, 31, "raw \x1b[2J\xff\r"):                                                "raw ?[2J?",
		"mlx5_core 0000:5e:00.1: poll_health:801:(pid 0): device's health compromised": "device's health compromised",
		"NEURON_HW_ERR=DMA_ERROR instance-id=i-0 hostname=a nd-id=13 nc-id=0":          "DMA_ERROR on neuron13",
	} {
		assert.Equal(t, want, parseTexts(text).GetMessage())
	}
}

func TestLostGPUInSeveralRecords(t *testing.T) {
	assert.Equal(t, []string{"Fatal Xid 79@0000:2a:00.0"}, brief(parseTexts(lostFirst, lostSecond, "eth0: link is up", lostThird)))
	assert.Nil(t, parseTexts(lostFirst, lostThird, lostThird), "a first line is used once")

	farApart := make([]string, 100)
	farApart[0], farApart[99] = lostFirst, lostThird
	assert.Nil(t, parseTexts(farApart...))
}

func TestParseRecord(t *testing.T) {
	r, ok := parseRecord([]byte("3,42,1500000,c,caller=T9;a;b"))
	assert.True(t, ok)
	assert.Equal(t, record{fromKernel: true, sequence: 42, uptime: 1500e6, text: []byte("a;b")}, r)

	for _, priority := range []string{"8", "11", "30", "2048"} {
		r, ok := parseRecord([]byte(priority + ",1,1,-;" + xid(1, 79, "written by a process")))
		assert.True(t, ok)
		assert.Nil(t, new(parser).parse(r), priority)
	}
	for _, text := range []string{"", " DEVICE=+pci:0000:1b:00.0", " 3,1,1,-;a", "3,1;a", "-3,1,1,-;a", "3,1,1,-"} {
		_, ok := parseRecord([]byte(text))
		assert.False(t, ok, text)
	}
}
