package nfd

import "strings"

func shortWord(code string) value { return word(code, 16) }

func entriesOf(textMap string, as func(string) value, names ...string) map[string]element {
	elements := map[string]element{}
	for _, name := range names {
		elements[name] = entryOf(textMap, name, as)
	}
	return elements
}

func cstate() feature {
	f := attributes("cpu.cstate", entriesOf("host.cpu.cstate", shortWord, "enabled"))
	f.notEmpty = always
	return f.onlyIf(or(has("host.cpu.cstate"), gap("the probe does not report whether a machine without intel_idle has cpu.cstate")))
}

func security() feature {
	const field = "host.cpu.security"
	elements := entriesOf(field, digits, "sgx.epc", "tdx.total_keys", "sev.asids", "sev.encrypted_state_ids")
	for _, name := range []string{"sgx.enabled", "tdx.enabled", "tdx.protected", "sev.enabled", "sev.es.enabled", "sev.snp.enabled"} {
		elements[name] = element{{contains(field, name), literal("true")}}
	}
	return attributes("cpu.security", elements)
}

func hugePages() feature {
	const field, prefix = "host.memory.hugepages", "hugepages-"
	enabled := fixed(boolean(field + ".exists(unit, " + field + "[unit] > 0)"))
	each := eachName(field, word("name", 6))
	pages := integer(field + "[name]")
	pages.sources = []string{"name"}
	each.fields = map[string]element{"Name": fixed(concat(literal(prefix), each.fields["Name"][0].value)), "Value": fixed(pages)}
	return feature{available: always, names: []item{namedItem("enabled", enabled), each}, element: func(name string) element {
		if size, isSize := strings.CutPrefix(name, prefix); isSize {
			return entryOf(field, size, integer)
		}
		return named(map[string]element{"enabled": enabled}, name, "memory.hugepages")
	}}
}

func osRelease() feature {
	f := textMap(always, "host.osRelease")
	f.element = func(name string) element {
		if name == "VERSION_ID.major" || name == "VERSION_ID.minor" {
			return entryOf("host.osRelease", name, digits)
		}
		return entryOf("host.osRelease", name, anyText)
	}
	return f
}

func localLabels() feature {
	return feature{
		available: always,
		element:   func(name string) element { return entryOf("features", withDomain(name), anyText) },
		names:     []item{{when: gap("`features` does not keep the names of local.label as the files spell them")}},
	}
}
