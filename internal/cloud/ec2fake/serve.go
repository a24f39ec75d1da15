package ec2fake

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"
)

const maxRequest = 1 << 20

var errBroken = errors.New("ec2fake: the connection was reset")

// answer is what the client is to receive. Its status is zero if it receives nothing.
type answer struct {
	status int
	body   []byte
	hang   bool
}

// ServeHTTP serves EC2's endpoint.
func (f *Fake) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	a, err := f.exchange(request)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body)
}

// RoundTrip answers in memory, whatever the request's URL.
func (f *Fake) RoundTrip(request *http.Request) (*http.Response, error) {
	a, err := f.exchange(request)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: a.status, Header: http.Header{"Content-Type": {"text/xml;charset=UTF-8"}},
		Body: io.NopCloser(bytes.NewReader(a.body)), ContentLength: int64(len(a.body)), Request: request,
	}, nil
}

func (f *Fake) exchange(request *http.Request) (answer, error) {
	ctx, authorization := request.Context(), request.Header.Get("Authorization")
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		if body, err = io.ReadAll(io.LimitReader(request.Body, maxRequest)); err != nil {
			return answer{}, err
		}
	}
	if ctx.Err() != nil {
		return answer{}, ctx.Err()
	}
	params, _ := url.ParseQuery(string(body)) // What does not parse is then a missing parameter.
	answered := make(chan answer, 1)
	time.AfterFunc(f.config.Latency/2, func() {
		a := f.handle(params, authorization)
		if !a.hang {
			time.AfterFunc(f.config.Latency/2, func() { answered <- a })
		}
	})
	select {
	case a := <-answered:
		if a.status == 0 {
			return a, errBroken
		}
		return a, nil
	case <-ctx.Done():
		return answer{}, context.Cause(ctx)
	}
}

func (f *Fake) handle(params url.Values, authorization string) answer {
	call := Call{At: time.Now(), Action: params.Get("Action"), Params: params}
	f.mu.Lock()
	inject := f.inject
	f.mu.Unlock()
	fault := NoFault
	if inject != nil {
		fault = inject(call)
	}
	if fault == LoseRequest {
		return answer{}
	}

	f.mu.Lock()
	call.Needs = f.needs(call)
	r, err := f.admitAndRun(call, authorization, fault)
	refusal, refused := errors.AsType[*Error](err)
	if refused {
		call.Code = refusal.Code
	}
	f.calls = append(f.calls, call)
	requestID := f.newID("request")
	f.mu.Unlock()

	switch {
	case fault == LoseReply || fault == HangReply:
		return answer{hang: fault == HangReply}
	case refused:
		return encode(refusal.status, xmlError{Code: refusal.Code, Message: refusal.Message, RequestID: requestID})
	}
	r.XMLName, r.RequestID = xml.Name{Space: "http://ec2.amazonaws.com/doc/" + apiVersion + "/", Local: call.Action + "Response"}, requestID
	return encode(http.StatusOK, r)
}

func encode[T reply | xmlError](status int, document T) answer {
	body, err := xml.Marshal(document)
	if err != nil {
		panic(err)
	}
	return answer{status: status, body: append([]byte(xml.Header), body...)}
}
