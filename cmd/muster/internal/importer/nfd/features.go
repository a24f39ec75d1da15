package nfd

import (
	"maps"
	"slices"
	"strconv"
)

// feature is one of NFD's features, in terms of nodemuster's variables. It has either elements or instances.
type feature struct {
	// available is where NFD has the feature at all. A term on a feature that is not available never matches, even with
	// DoesNotExist.
	available *condition
	// notEmpty, if set, is a simpler test that will do for a term that needs some element to be present.
	notEmpty *condition

	element func(name string) element
	// names lists the elements for matchName.
	names []item
	// isFlag, if set, reports whether an element is one that has no value.
	isFlag func(name string) bool
	// mixed is set if some elements have a value and some do not.
	mixed bool

	instances *instances
}

// item is an element or an instance, as a template sees it. With a loop, it stands for each entry that meets `when`.
type item struct {
	loop   *loop
	when   *condition
	fields map[string]element
	// instances is set if the item is one of them.
	instances *instances
	// computed is set for a name that an earlier rule's template gives, to the condition that the template runs.
	computed *condition
}

const modules, builtinModules = "host.kernel.modules", "host.kernel.builtinModules"

// features has those that the probe reports, by NFD's name.
var features = map[string]feature{
	"cpu.cpuid": cpuid(),
	"cpu.model": attributes("cpu.model", map[string]element{
		"vendor_id": fixed(word("host.cpu.vendorId", 16)), "family": fixed(integer("host.cpu.family")), "id": fixed(integer("host.cpu.model")),
		"hypervisor": fixed(word("host.cpu.hypervisor", 16)),
	}),
	"cpu.cstate":   cstate(),
	"cpu.pstate":   attributes("cpu.pstate", entriesOf("host.cpu.pstate", shortWord, "status", "turbo", "scaling_governor")),
	"cpu.security": security(),
	"cpu.topology": attributes("cpu.topology", map[string]element{
		"hardware_multithreading": fixed(boolean("host.cpu.multithreading")), "socket_count": fixed(integer("host.cpu.sockets")),
	}),
	"kernel.config":        textMap(has("host.kernel.config"), "host.kernel.config"),
	"kernel.loadedmodule":  loadedModules(),
	"kernel.enabledmodule": enabledModules(),
	"kernel.kvm":           attributes("kernel.kvm", map[string]element{"enabled": fixed(boolean("host.kernel.kvm"))}),
	"kernel.selinux":       attributes("kernel.selinux", map[string]element{"enabled": fixed(boolean("host.kernel.selinux"))}),
	"kernel.version": attributes("kernel.version", map[string]element{
		"full":  fixed(word(`host.kernel.version["full"]`, 63)),
		"major": entryOf("host.kernel.version", "major", digits), "minor": entryOf("host.kernel.version", "minor", digits),
		"revision": entryOf("host.kernel.version", "revision", digits),
	}),
	"local.label": localLabels(),
	"memory.numa": attributes("memory.numa", map[string]element{
		"is_numa": fixed(boolean("host.memory.numaNodes > 1")), "node_count": fixed(integer("host.memory.numaNodes")),
	}).onlyIf(has("host.memory.numaNodes")),
	"memory.hugepages": hugePages(),
	"memory.nv":        {available: always, notEmpty: has("host.memory.nv"), instances: nvDevices},
	"memory.swap": attributes("memory.swap", map[string]element{
		"enabled": fixed(boolean("host.memory.swap")),
	}).onlyIf(or(test("host.memory.swap"), builtWith("SWAP"))),
	"network.device":   {available: always, instances: networkDevices},
	"pci.device":       {available: always, instances: pciDevices},
	"storage.block":    {available: always, instances: disks},
	"system.dmiid":     textMap(has("host.dmi"), "host.dmi"),
	"system.name":      attributes("system.name", map[string]element{"nodename": fixed(anyText("node.name"))}),
	"system.osrelease": osRelease(),
	"usb.device":       {available: always, notEmpty: has("host.usb"), instances: usbDevices},
}

func has(field string) *condition { return test("has(" + field + ")") }

func contains(collection, name string) *condition {
	return test(strconv.Quote(name) + " in " + collection)
}

func notReported(what string) *condition { return gap("the probe does not report %s", what) }

func entryOf(textMap, name string, as func(string) value) element {
	return element{{contains(textMap, name), as(textMap + "[" + strconv.Quote(name) + "]")}}
}

func (f feature) onlyIf(available *condition) feature {
	f.available = available
	return f
}

func (f feature) hasFlag(name string) bool { return f.isFlag != nil && f.isFlag(name) }

// attributes is a feature whose elements have fixed names.
func attributes(featureName string, elements map[string]element) feature {
	f := feature{available: always, element: func(name string) element { return named(elements, name, featureName) }}
	for _, name := range slices.Sorted(maps.Keys(elements)) {
		f.names = append(f.names, namedItem(name, elements[name]))
	}
	return f
}

// named returns one of some elements. Any other name may be one that a newer NFD has, so it is not taken to be absent.
func named(elements map[string]element, name, featureName string) element {
	if e := elements[name]; e != nil {
		return e
	}
	return unreported(notReported(name + " of " + featureName))
}

func namedItem(name string, e element) item {
	return item{when: e.present(), fields: map[string]element{"Name": fixed(literal(name)), "Value": e}}
}

// eachName is the item for every name in a list or a map.
func eachName(collection string, name value) item {
	name.sources = []string{"name"}
	return item{loop: &loop{list: collection, variable: name.code}, when: always, fields: map[string]element{"Name": fixed(name)}}
}

func textMap(available *condition, field string) feature {
	each, v := eachName(field, anyText("name")), anyText(field+"[name]")
	v.sources = []string{"name"}
	each.fields["Value"] = fixed(v)
	return feature{available: available, names: []item{each}, element: func(name string) element { return entryOf(field, name, anyText) }}
}
