package rpc

import (
	"fmt"
	"runtime/debug"

	"buf.build/go/protovalidate"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Aside runs work on a goroutine of its own, and waits. The handler of a long stream should do any
// deep work this way: waiting for a message takes most of an 8 KiB stack, so one that has doubled
// never shrinks again, and over 5,000 streams that is 40 MiB. A panic is passed to the caller.
func Aside(work func() error) (err error) {
	panicked := make(chan string)
	go func() {
		defer close(panicked)
		defer func() {
			if value := recover(); value != nil {
				panicked <- fmt.Sprintf("%v\n%s", value, debug.Stack())
			}
		}()
		err = work()
	}()
	if report, ok := <-panicked; ok {
		panic(report)
	}
	return err
}

type codecAside struct{ encoding.CodecV2 }

func (c codecAside) Unmarshal(data mem.BufferSlice, message any) error {
	return Aside(func() error { return c.CodecV2.Unmarshal(data, message) })
}

type validatorAside struct{}

func (validatorAside) Validate(message proto.Message, options ...protovalidate.ValidationOption) error {
	return Aside(func() error { return protovalidate.Validate(message, options...) })
}
