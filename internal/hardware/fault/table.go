package fault

import (
	"slices"
	"time"
)

// Code is a sort of fault. Policies and metrics name codes, so they must not change.
type Code string

// The codes. The Table says what each means.
const (
	NotResponding      Code = "NotResponding"
	PcieLinkNarrow     Code = "PcieLinkNarrow"
	PcieLinkSlow       Code = "PcieLinkSlow"
	PcieFatalErrors    Code = "PcieFatalErrors"
	PcieNonFatalErrors Code = "PcieNonFatalErrors"
	LinkFlapping       Code = "LinkFlapping"
	RdmaErrors         Code = "RdmaErrors"
	MemoryErrors       Code = "MemoryErrors"
	HostMemoryErrors   Code = "HostMemoryErrors"
	Malfunction        Code = "Malfunction"
	InReset            Code = "InReset"
	Xid                Code = "Xid"
	SXid               Code = "SXid"
	Mlx5Error          Code = "Mlx5Error"
	NeuronError        Code = "NeuronError"
)

const (
	// Lasts is how long a fault from a counter lasts after the counter last passed its threshold. A Notice from the log lasts as long.
	Lasts = time.Hour
	// OldLine is the age past which a line is only a Notice, if it is that old when the log is first read in a boot.
	OldLine = 10 * time.Minute
)

// Entry is one row of the Table.
type Entry struct {
	Code     Code
	Severity Severity
	// Numbers are the Xids or SXids that the row is for. A row with none is for all that no earlier row has.
	Numbers []int32
	// Counter is the sysfs counter that the row is for, if any. It is a fault when it rises by Rise or more within Window.
	// With no Window, that is between two readings.
	Counter string
	Rise    uint64
	Window  time.Duration
	// Meaning says when the fault is reported, and Source where its severity and threshold come from.
	Meaning, Source string
}

const (
	ownChoice  = "Our choice"
	nvSentinel = "NVSentinel's NIC health monitor"
	eksAgent   = "The EKS node monitoring agent"
)

// Table has the severity and the threshold of every fault. The reference is generated from it.
var Table = []Entry{
	{Code: NotResponding, Severity: Fatal, Source: ownChoice,
		Meaning: "The device is listed on the bus, and live reads of it give all ones"},
	{Code: PcieLinkNarrow, Severity: Degraded, Source: ownChoice,
		Meaning: "A PCIe link on the way to the device has fewer lanes than both of its ends allow"},
	{Code: PcieLinkSlow, Severity: Degraded, Source: ownChoice,
		Meaning: "Such a link is slower than both of its ends allow. A link that leads to a GPU is not judged, because it slows down when idle"},
	{Code: PcieFatalErrors, Severity: Fatal, Counter: "aer_dev_fatal", Rise: 1, Source: "PCI Express calls these fatal",
		Meaning: "The device, or a port above it, counts an uncorrectable error that makes the link unreliable"},
	{Code: PcieNonFatalErrors, Severity: Degraded, Counter: "aer_dev_nonfatal", Rise: 1, Source: ownChoice,
		Meaning: "The device, or a port above it, counts an uncorrectable error that spoils one transaction"},
	{Code: LinkFlapping, Severity: Degraded, Counter: "link_downed", Rise: 4, Window: 10 * time.Minute,
		Source:  "Between gpud's three and the five of Azure's node health checks, since setting an adapter up can bounce its link three times",
		Meaning: "An RDMA port keeps going down"},
	{Code: LinkFlapping, Severity: Degraded, Counter: "carrier_changes", Rise: 8, Window: 10 * time.Minute, Source: "The same; each flap counts twice",
		Meaning: "An interface keeps going down, whether by a fault or by a command"},
	{Code: RdmaErrors, Severity: Degraded, Counter: "excessive_buffer_overrun_errors", Rise: 1, Source: nvSentinel, Meaning: "An RDMA port's buffers overrun"},
	{Code: RdmaErrors, Severity: Degraded, Counter: "local_link_integrity_errors", Rise: 1, Source: nvSentinel, Meaning: "An RDMA port passes its own limit on physical errors"},
	{Code: RdmaErrors, Severity: Degraded, Counter: "symbol_error", Rise: 121, Window: time.Hour, Source: nvSentinel, Meaning: "An RDMA port receives damaged symbols"},
	{Code: RdmaErrors, Severity: Degraded, Counter: "link_error_recovery", Rise: 6, Window: time.Minute, Source: nvSentinel, Meaning: "An RDMA port keeps retraining its link"},
	{Code: RdmaErrors, Severity: Degraded, Counter: "port_rcv_errors", Rise: 601, Window: time.Minute, Source: nvSentinel + ", as 10 a second", Meaning: "An RDMA port receives damaged packets"},
	{Code: MemoryErrors, Severity: Fatal, Counter: "ras/*_err_count", Rise: 1, Source: ownChoice, Meaning: "An AMD GPU counts an uncorrectable error"},
	{Code: MemoryErrors, Severity: Fatal, Counter: "*_ecc_uncorrected", Rise: 1, Source: eksAgent + ", for the same errors in the log", Meaning: "An AWS Neuron device counts an uncorrectable error"},
	{Code: HostMemoryErrors, Severity: Fatal, Counter: "ue_count", Rise: 1, Source: ownChoice, Meaning: "One of the host's memory controllers counts an uncorrectable error"},
	{Code: Malfunction, Severity: Fatal, Source: "The habanalabs driver", Meaning: "A Gaudi's status says that it is disabled, malfunctioning or in need of a reset"},
	{Code: InReset, Severity: Notice, Source: ownChoice, Meaning: "A Gaudi's status says that it is being reset, other than after a job"},

	{Code: Xid, Severity: Fatal, Numbers: []int32{46, 48, 62, 64, 74, 79, 95, 110, 119, 120, 140, 143}, Source: "NVIDIA's Xid catalog, gpud and the EKS node monitoring agent agree",
		Meaning: "The GPU needs a reset or a reboot. A line which says that it has fallen off the bus counts as 79"},
	{Code: Xid, Severity: Fatal, Numbers: []int32{54, 136, 142, 151, 155, 156, 158}, Source: eksAgent, Meaning: "The GPU needs a reset, a reboot or a repair"},
	{Code: Xid, Severity: Fatal, Numbers: []int32{144, 145, 146, 147, 148, 149, 150}, Source: "NVIDIA's driver",
		Meaning: "An NVLink error. It is only a Notice if its line says Nonfatal"},
	{Code: Xid, Severity: Fatal, Numbers: []int32{154}, Source: "NVIDIA's driver",
		Meaning: "The driver asks for a reset, with or without a drain, or for a reboot. It is only a Notice if it asks for anything else"},
	{Code: Xid, Severity: Notice, Source: "NVIDIA's Xid catalog",
		Meaning: "Any other Xid. Most are an application's errors; tools disagree about 63, 68, 92, 94 and 109"},
	{Code: SXid, Severity: Fatal, Source: "gpud", Meaning: "An NVSwitch error that is always fatal", Numbers: []int32{
		10003, 12020, 22003, 22011, 23001, 23002, 23003, 23004, 23005, 23006, 23007, 23008, 23009, 23010, 23011, 23012, 23013, 23014, 23015, 23016, 23017}},
	{Code: SXid, Severity: Notice, Source: "NVIDIA's driver", Meaning: "Any other SXid. It is Fatal if its line says so"},
	{Code: Mlx5Error, Severity: Fatal, Source: "NVSentinel's syslog monitor",
		Meaning: "An mlx5 adapter's health is compromised, it has an unrecoverable hardware error, or it has leaked a command"},
	{Code: NeuronError, Severity: Fatal, Source: eksAgent, Meaning: "An AWS Neuron device logs an uncorrectable error or a DMA error"},
}

// SeverityOf returns the severity of the first row for a code and a number, or Notice if there is none.
func SeverityOf(code Code, number int32) Severity {
	for _, entry := range Table {
		if entry.Code == code && (entry.Numbers == nil || slices.Contains(entry.Numbers, number)) {
			return entry.Severity
		}
	}
	return Notice
}
