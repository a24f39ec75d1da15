package nfd

import (
	"slices"
	"strconv"
	"strings"
)

// templateComparisons has NFD's operator for each of a template's functions that orders numbers.
var templateComparisons = map[string]string{"gt": "Gt", "ge": "Ge", "lt": "Lt", "le": "Le"}

// call applies one of a template's functions. It fails for a function, or a use of one, that has no counterpart.
func call(name string, args []operand) (operand, bool) {
	switch {
	case len(args) == 0:
		return operand{}, false
	case args[0].isList && len(args) == 1 && name == "len":
		return count(args[0].items)
	case args[0].isList && len(args) == 1 && name == "first",
		args[0].isList && len(args) == 2 && name == "index" && args[1].isNumber && args[1].value.code == `"0"`:
		return first(args[0].items)
	case name == "not" && len(args) == 1:
		holds, known := args[0].truth()
		if !known {
			return operand{}, false
		}
		return operand{holds: not(holds)}, true
	case slices.ContainsFunc(args, func(arg operand) bool { return arg.value == nil }):
		return operand{}, false
	case name == "eq" || name == "ne" || templateComparisons[name] != "":
		return compareOperands(name, args)
	default:
		v, ok := transform(name, args[:len(args)-1], args[len(args)-1])
		return operand{value: &v}, ok
	}
}

func count(items []item) (operand, bool) {
	fixedCount, sizes := 0, []string{}
	for _, each := range items {
		switch {
		case each.loop == nil && each.when == always:
			fixedCount++
		case each.loop != nil && each.loop.ordered && each.when.exact():
			sizes = append(sizes, "size("+each.loop.filtered(each.when)+")")
		default:
			return operand{}, false
		}
	}
	if len(sizes) == 0 {
		return operand{value: new(literal(strconv.Itoa(fixedCount))), isNumber: true}, true
	}
	return operand{value: new(integer(strings.Join(sizes, " + "))), isNumber: true}, fixedCount == 0
}

// first returns the first item. A term that matched has at least one instance, so there is always one to index.
func first(items []item) (operand, bool) {
	if len(items) == 0 {
		return operand{}, false
	}
	each := items[0]
	if each.loop == nil {
		return operand{item: &each}, each.when == always
	}
	if !each.loop.ordered || !each.when.exact() {
		return operand{}, false
	}
	return operand{item: &item{fields: each.instances.fields(each.loop.filtered(each.when) + "[0]")}}, true
}

// compareOperands compares a value with literals of its own type.
func compareOperands(name string, args []operand) (operand, bool) {
	var texts []string
	for _, arg := range args[1:] {
		if texts = append(texts, arg.value.prefix); !arg.value.isLiteral() || arg.isNumber != args[0].isNumber {
			return operand{}, false
		}
	}
	switch v := *args[0].value; {
	case name == "eq":
		return operand{holds: isIn(v, texts...)}, len(texts) > 0
	case name == "ne":
		return operand{holds: not(isIn(v, texts...))}, len(texts) == 1
	case len(texts) == 1 && args[0].isNumber:
		return operand{holds: expression{Op: templateComparisons[name], Values: texts}.compare(v)}, true
	default:
		return operand{}, false
	}
}

// transform applies a function on text.
func transform(name string, options []operand, subject operand) (value, bool) {
	var texts []string
	for _, option := range options {
		if texts = append(texts, option.value.prefix); !option.value.isLiteral() || option.isNumber != (name != "replace") {
			return value{}, false
		}
	}
	v := *subject.value
	method := func(code string, apply func(string) string, sample string) (value, bool) {
		if v.isLiteral() {
			return literal(apply(v.prefix)), !subject.isNumber
		}
		return value{kind: kindText, code: v.receiver() + "." + code, sample: sample, sources: v.sources}, !subject.isNumber
	}
	switch {
	case name == "lower" && len(texts) == 0:
		return method("lowerAscii()", strings.ToLower, v.sample)
	case name == "upper" && len(texts) == 0:
		return method("upperAscii()", strings.ToUpper, v.sample)
	case name == "trim" && len(texts) == 0 && !v.isLiteral() && v.sample != "":
		return v, !subject.isNumber
	case name == "trim" && len(texts) == 0:
		return method("trim()", strings.TrimSpace, "")
	case name == "replace" && len(texts) == 2:
		replace := func(text string) string { return strings.ReplaceAll(text, texts[0], texts[1]) }
		v, ok := method("replace("+options[0].value.code+", "+options[1].value.code+")", replace, "")
		return v, ok && texts[0] != "" && !strings.ContainsAny(texts[1], "=/@\n")
	case name == "trunc" && len(texts) == 1, name == "substr" && len(texts) == 2 && texts[0] == "0":
		// Templates cut values to fit a label. That converts where the value is short enough already.
		limit, _ := strconv.Atoi(texts[len(texts)-1])
		return v, !subject.isNumber && v.sample != "" && len(v.sample) <= limit
	default:
		return value{}, false
	}
}
