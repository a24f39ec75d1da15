package rpc

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// gRPC queues an answer whole and lets its handler go on, however little the caller reads. So we encode each answer
// ourselves, in a buffer that says when gRPC has finished with it, and limit the bytes in such buffers.
const (
	maxUnreadBytes = 64 << 20
	// smallAnswerBytes is the size up to which an answer is not counted, and so is never refused.
	smallAnswerBytes = 32 << 10
)

// unreadAnswers counts the bytes of large answers that have yet to be sent.
type unreadAnswers struct{ bytes atomic.Int64 }

// Streams and unary calls are counted apart, so that watchers which do not read cannot keep anyone from listing.
var unreadUnary, unreadStreamed unreadAnswers

// encode returns what to give gRPC in place of an answer.
func (u *unreadAnswers) encode(call context.Context, answer any) (any, error) {
	message, isMessage := answer.(proto.Message)
	if !isMessage {
		return answer, nil
	}
	size := proto.Size(message)
	var pool mem.BufferPool
	if size > smallAnswerBytes {
		// The last answer to be let in may pass the limit, so that none is too large ever to be sent.
		if before := u.bytes.Add(int64(size)) - int64(size); before >= maxUnreadBytes {
			u.bytes.Add(-int64(size))
			return nil, status.Errorf(codes.ResourceExhausted, "callers have yet to read %d MiB of answers, which is the limit; try again", maxUnreadBytes>>20)
		}
		sent, closed := make(sentSignal), ConnectionOf(call).Closed
		pool = sent
		go func() {
			select {
			case <-sent:
			case <-closed: // gRPC drops the buffers of a broken connection without freeing them.
			}
			u.bytes.Add(-int64(size))
		}()
	}
	// gRPC's own pool would take a MiB for anything over 32 KiB.
	encoded, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(make([]byte, 0, size), message)
	buffer := mem.NewBuffer(&encoded, pool)
	if err != nil {
		buffer.Free()
		return nil, status.Errorf(codes.Internal, "cannot encode the answer: %v", err)
	}
	return encodedAnswer{buffer}, nil
}

// sentSignal is the pool of one buffer. It is closed when gRPC frees the buffer.
type sentSignal chan struct{}

func (sentSignal) Get(length int) *[]byte { return new(make([]byte, length)) }
func (s sentSignal) Put(*[]byte)          { close(s) }

type encodedAnswer struct{ buffer mem.Buffer }

// answerCodec is gRPC's protobuf codec, except that it passes an encodedAnswer through.
type answerCodec struct{ encoding.CodecV2 }

func (c answerCodec) Marshal(value any) (mem.BufferSlice, error) {
	if answer, isEncoded := value.(encodedAnswer); isEncoded {
		return mem.BufferSlice{answer.buffer}, nil
	}
	return c.CodecV2.Marshal(value)
}
