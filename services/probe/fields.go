package probe

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const listSeparator = ", "

// fields logs each field in which two versions of a device differ.
func (c *changeLog) fields(before, after *nodemusterv1.Device) {
	for _, change := range differences(before, after) {
		c.add(slog.LevelInfo, "a device changed", "device", after.GetPciAddress(), "field", change.path, "from", orUnset(change.from), "to", orUnset(change.to))
	}
}

func orUnset(value string) string { return cmp.Or(value, "unset") }

// difference is a value that has changed, as text. Its path is like nic.interfaces[eth0].state.
type difference struct {
	path, from, to string
	isList         bool
}

// differences compares two messages of one type, and returns what differs in the order of the paths. It works by
// reflection, so that a field which is added to the inventory is logged too.
func differences(before, after proto.Message) []difference {
	if proto.Equal(before, after) {
		return nil
	}
	var c comparison
	c.messages("", before.ProtoReflect(), after.ProtoReflect())
	slices.SortFunc(c, func(a, b difference) int { return cmp.Compare(a.path, b.path) })
	return c
}

type comparison []difference

// messages compares two messages, of which one may be an invalid message that stands for none.
func (c *comparison) messages(prefix string, before, after protoreflect.Message) {
	fields := before.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		path, from, to := prefix+field.JSONName(), before.Get(field), after.Get(field)
		switch {
		case field.IsMap():
			if !from.Equal(to) {
				c.entries(path, mapTexts(from.Map()), mapTexts(to.Map()))
			}
		case field.IsList() && field.Message() != nil:
			c.items(path, itemsByName(from.List()), itemsByName(to.List()))
		case field.Message() != nil:
			c.messages(path+".", from.Message(), to.Message())
		default:
			if from, to := text(before, field), text(after, field); from != to {
				*c = append(*c, difference{path, from, to, field.IsList()})
			}
		}
	}
}

func (c *comparison) entries(path string, before, after map[string]string) {
	for _, key := range changedKeys(before, after) {
		*c = append(*c, difference{path: path + "[" + key + "]", from: before[key], to: after[key]})
	}
}

// items notes which items came or went, and compares the others.
func (c *comparison) items(path string, before, after map[string]protoreflect.Message) {
	from, to := slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))
	if !slices.Equal(from, to) {
		*c = append(*c, difference{path, strings.Join(from, listSeparator), strings.Join(to, listSeparator), true})
	}
	for name, item := range before {
		if after[name] != nil {
			c.messages(path+"["+name+"].", item, after[name])
		}
	}
}

// text returns a value or a list of values, or "" if it is unset.
func text(message protoreflect.Message, field protoreflect.FieldDescriptor) string {
	if !message.IsValid() || field.HasPresence() && !message.Has(field) {
		return ""
	}
	if !field.IsList() {
		return message.Get(field).String()
	}
	list := message.Get(field).List()
	texts := make([]string, list.Len())
	for i := range texts {
		texts[i] = list.Get(i).String()
	}
	return strings.Join(texts, listSeparator)
}

func mapTexts(entries protoreflect.Map) map[string]string {
	texts := make(map[string]string, entries.Len())
	for key, value := range entries.Range {
		texts[key.String()] = value.String()
	}
	return texts
}

// itemsByName names each item, because its position changes when another item comes or goes.
func itemsByName(list protoreflect.List) map[string]protoreflect.Message {
	items := map[string]protoreflect.Message{}
	for i := range list.Len() {
		message, name := list.Get(i).Message(), fmt.Sprint(i)
		switch item := message.Interface().(type) {
		case *nodemusterv1.Fault:
			continue // Faults have their own lines.
		case *nodemusterv1.RdmaPort:
			name = fmt.Sprintf("%s/%d", item.GetDevice(), item.GetPort())
		case *nodemusterv1.UsbDevice:
			name = item.GetUsbClass() + "_" + item.GetVendorId() + "_" + item.GetDeviceId()
		case interface{ GetName() string }:
			name = item.GetName()
		}
		items[name] = message
	}
	return items
}
