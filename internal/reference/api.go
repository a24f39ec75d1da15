package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

const protoPackage = "nodemuster.v1"

func writeAPI(p *page) error {
	// buf builds the descriptors afresh, because those in the generated code have no comments.
	build := exec.Command("buf", "build", "proto", "--as-file-descriptor-set", "--output=-")
	build.Stderr = os.Stderr
	encoded, err := build.Output()
	if err != nil {
		return fmt.Errorf("buf build: %w", err)
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(encoded, &set); err != nil {
		return err
	}
	registry, err := protodesc.NewFiles(&set)
	if err != nil {
		return err
	}
	files := slices.SortedFunc(func(yield func(protoreflect.FileDescriptor) bool) {
		registry.RangeFilesByPackage(protoPackage, yield)
	}, func(a, b protoreflect.FileDescriptor) int { return cmp.Compare(a.Path(), b.Path()) })

	p.block("# gRPC API")
	p.block("The package is `%s`. Fields have their JSON names. [Security](../security.md) explains the permissions.", protoPackage)
	for _, file := range files {
		for _, service := range all(file.Services()) {
			writeService(p, service)
		}
	}
	p.block("## Types")
	for _, file := range files {
		writeTypes(p, file.Messages(), file.Enums())
	}
	return nil
}

func writeService(p *page, service protoreflect.ServiceDescriptor) {
	p.block("## %s", service.Name())
	p.block("%s", comment(service))
	p.table("Method", "Request", "Response", "Permission", "Meaning")
	stream := map[bool]string{true: "stream of "}
	for _, method := range all(service.Methods()) {
		permission := "none: loopback only"
		if access, known := rpc.AccessTo(fmt.Sprintf("/%s/%s", service.FullName(), method.Name())); known {
			permission = code(access.Permission.String())
		}
		p.row(code(string(method.Name())), stream[method.IsStreamingClient()]+link(method.Input()),
			stream[method.IsStreamingServer()]+link(method.Output()), permission, comment(method))
	}
}

func writeTypes(p *page, messages protoreflect.MessageDescriptors, enums protoreflect.EnumDescriptors) {
	for _, message := range all(messages) {
		if message.IsMapEntry() {
			continue
		}
		p.block("### %s", localName(message))
		p.block("%s", comment(message))
		if message.Fields().Len() > 0 {
			p.table("Field", "Type", "Meaning")
		}
		for _, field := range all(message.Fields()) {
			p.row(code(field.JSONName()), fieldType(field), comment(field))
		}
		writeTypes(p, message.Messages(), message.Enums())
	}
	for _, enum := range all(enums) {
		p.block("### %s", localName(enum))
		p.block("%s", comment(enum))
		p.table("Value", "Meaning")
		for _, value := range all(enum.Values()) {
			p.row(code(string(value.Name())), comment(value))
		}
	}
}

func fieldType(field protoreflect.FieldDescriptor) string {
	name := field.Kind().String()
	switch {
	case field.IsMap():
		return fmt.Sprintf("map of %s to %s", fieldType(field.MapKey()), fieldType(field.MapValue()))
	case field.Message() != nil:
		name = link(field.Message())
	case field.Enum() != nil:
		name = link(field.Enum())
	}
	switch {
	case field.IsList():
		return "list of " + name
	case field.HasOptionalKeyword():
		return "optional " + name
	case field.ContainingOneof() != nil:
		return fmt.Sprintf("%s, a choice of `%s`", name, field.ContainingOneof().Name())
	}
	return name
}

func localName(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), protoPackage+".")
}

func link(d protoreflect.Descriptor) string {
	name := localName(d)
	if d.ParentFile().Package() != protoPackage {
		return name
	}
	return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(strings.ReplaceAll(name, ".", "")))
}

func comment(d protoreflect.Descriptor) string {
	return prose(d.ParentFile().SourceLocations().ByDescriptor(d).LeadingComments)
}

func all[T any](list interface {
	Len() int
	Get(int) T
},
) (items []T) {
	for i := range list.Len() {
		items = append(items, list.Get(i))
	}
	return items
}
