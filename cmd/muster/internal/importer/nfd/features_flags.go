package nfd

// flagSet is a feature whose elements are only present or absent.
func flagSet(available *condition, present func(name string) *condition, names ...item) feature {
	return feature{
		available: available, names: names,
		isFlag:  func(string) bool { return true },
		element: func(name string) element { return element{{present(name), literal("")}} },
	}
}

// builtWith is the condition that the kernel has an option, which is taken to be so if its configuration is not there.
func builtWith(option string) *condition {
	return or(not(has("host.kernel.config")), contains("host.kernel.config", option))
}

func loadedModules() feature {
	// On a kernel that cannot load modules the probe reports none, whereas NFD lacks the feature.
	f := flagSet(or(has(modules), builtWith("MODULES")),
		func(name string) *condition { return contains(modules, name) }, eachName(modules, anyText("name")))
	f.notEmpty = always
	return f
}

func enabledModules() feature {
	return flagSet(has(builtinModules),
		func(name string) *condition { return or(contains(builtinModules, name), contains(modules, name)) },
		eachName("("+builtinModules+" + "+modules+")", anyText("name")))
}

// cpuid is all flags but for one element, which has a value.
func cpuid() feature {
	const list, versionName = "host.cpu.features", "AVX10_VERSION"
	version := element{{test("host.cpu.avx10Version > 0"), integer("host.cpu.avx10Version")}}
	return feature{
		available: always, mixed: true, names: []item{eachName(list, word("name", 24)), namedItem(versionName, version)},
		isFlag: func(name string) bool { return name != versionName },
		element: func(name string) element {
			if name == versionName {
				return version
			}
			return element{{contains(list, name), literal("")}}
		},
	}
}
