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

// fields logs each field in which two versions of a device differ.
func (c *changeLog) fields(before, after *nodemusterv1.Device) {
	if proto.Equal(before, after) {
		return
	}
	from, to := fieldValues{}, fieldValues{}
	from.addMessage("", before.ProtoReflect())
	to.addMessage("", after.ProtoReflect())
	either := maps.Clone(from)
	maps.Copy(either, to)
	for _, path := range slices.Sorted(maps.Keys(either)) {
		if from[path] != to[path] {
			c.add(slog.LevelInfo, "a device changed", "device", after.GetPciAddress(), "field", path, "from", cmp.Or(from[path], "unset"), "to", cmp.Or(to[path], "unset"))
		}
	}
}

// fieldValues holds a device's values as text, by paths such as nic.interfaces[eth0].state. It is filled by reflection,
// so that a field which is added to the inventory is logged too.
type fieldValues map[string]string

func (v fieldValues) addMessage(prefix string, message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		path, value := prefix+field.JSONName(), message.Get(field)
		switch {
		case field.HasPresence() && !message.Has(field):
		case field.IsList():
			v.addList(path, value.List())
		case field.Message() != nil:
			v.addMessage(path+".", value.Message())
		default:
			v[path] = value.String()
		}
	}
}

func (v fieldValues) addList(path string, list protoreflect.List) {
	var texts []string
	for i := range list.Len() {
		message, isMessage := list.Get(i).Interface().(protoreflect.Message)
		if !isMessage {
			texts = append(texts, list.Get(i).String())
			continue
		}
		// An item goes by its name and not its position, which changes when another item comes or goes.
		name := fmt.Sprint(i)
		switch item := message.Interface().(type) {
		case *nodemusterv1.Fault:
			continue // Faults have their own lines.
		case *nodemusterv1.Interface:
			name = item.GetName()
		case *nodemusterv1.RdmaPort:
			name = fmt.Sprintf("%s/%d", item.GetDevice(), item.GetPort())
		}
		v.addMessage(path+"["+name+"].", message)
	}
	v[path] = strings.Join(texts, ", ")
}
