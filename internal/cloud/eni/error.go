package eni

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Reason says why work could not be finished.
type Reason string

// These reasons pass by themselves.
const (
	// Throttled means that the account's rate limit left no room before the deadline.
	Throttled Reason = "Throttled"
	// NotYetConsistent means that EC2 does not show a recent change yet, or that the instance is starting or stopping.
	NotYetConsistent Reason = "NotYetConsistent"
	// Unavailable means that EC2 failed or did not answer in time, or that no credentials could be had.
	Unavailable Reason = "Unavailable"
)

// These reasons last until someone changes something.
const (
	// InstanceLimit means that the instance has no room for all of the ENIs that it lacks.
	InstanceLimit Reason = "InstanceLimit"
	// Conflict means that the instance has ENIs in the subnet from another policy, or from another cluster.
	Conflict Reason = "Conflict"
	// SubnetFull means that the subnet has no free address.
	SubnetFull Reason = "SubnetFull"
	// MissingRight means that IAM does not allow Error.Action.
	MissingRight Reason = "MissingRight"
	// WrongZone means that the subnet is not in the instance's zone.
	WrongZone Reason = "WrongZone"
	// InstanceGone means that the instance is terminated, or that the account and region do not show it.
	InstanceGone Reason = "InstanceGone"
	// Refused is any other refusal by EC2, such as an unknown security group, a quota or bad credentials.
	Refused Reason = "Refused"
	// Invalid means that the request is malformed. Nothing was sent.
	Invalid Reason = "Invalid"
)

// Error is the type of every error that this package returns.
type Error struct {
	Reason Reason
	// Action is the IAM action that failed, such as ec2:CreateTags, and Code is EC2's error code. Both may be empty.
	Action, Code string
	// RetryAfter is when to try again. It is always set for Throttled and NotYetConsistent.
	RetryAfter time.Duration
	// Message is one line of bounded length.
	Message string
}

func (e *Error) Error() string { return e.Message }

func failf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func notYet(after time.Duration, format string, args ...any) *Error {
	failure := failf(NotYetConsistent, format, args...)
	failure.RetryAfter = after
	return failure
}

// asError returns the Error in err, which must not be nil. An ended context counts as Unavailable.
func asError(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return failf(Unavailable, "EC2 did not answer in time: %v", err)
}

func hasReason(err error, reason Reason) bool { return err != nil && asError(err).Reason == reason }

func hasCode(err error, code string) bool { return err != nil && asError(err).Code == code }

// mayPass reports whether another look at the instance may clear the error. We attach only where we see room, so if EC2
// finds none, the instance has probably just changed.
func mayPass(err error) bool { return hasReason(err, NotYetConsistent) || hasCode(err, codeNoRoom) }

const (
	codeNoInterface  = "InvalidNetworkInterfaceID.NotFound"
	codeNoAttachment = "InvalidAttachmentID.NotFound"
	codeNoRoom       = "AttachmentLimitExceeded"
)

// Creating an ENI with tags also needs ec2:CreateTags, and only the message says which of the two is missing.
var deniedAction = regexp.MustCompile(`not authorized to perform: (ec2:[A-Za-z]+)`)

// classify turns the SDK's error into ours.
func classify(action action, err error) *Error {
	failure := &Error{Reason: Unavailable, Action: "ec2:" + string(action)}
	// An error from STS, met while fetching credentials, is wrapped by EC2's and says nothing about EC2.
	fromEC2 := true
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		if operation, ok := inner.(*smithy.OperationError); ok { //nolint:errorlint // The loop unwraps.
			fromEC2 = operation.ServiceID == "EC2"
		}
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered || !fromEC2 {
		failure.Message = oneLine(err.Error())
		return failure
	}
	message, _, _ := strings.Cut(answer.ErrorMessage(), " Encoded authorization failure message")
	failure.Code = oneLine(answer.ErrorCode())
	failure.Reason = reasonOf(failure.Code, message)
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failure.Reason == Refused && response.HTTPStatusCode() >= 500 {
		failure.Reason = Unavailable
	}
	failure.Message = oneLine(fmt.Sprintf("%s: %s: %s", failure.Action, failure.Code, message))
	if failure.Code == codeNoRoom {
		failure.RetryAfter = 2 * time.Second
	}
	if failure.Reason == MissingRight {
		if match := deniedAction.FindStringSubmatch(message); match != nil {
			failure.Action = oneLine(match[1])
		}
		failure.Message = "the IAM policy does not allow " + failure.Action
	}
	return failure
}

func reasonOf(code, message string) Reason {
	if _, ok := retry.DefaultThrottleErrorCodes[code]; ok {
		return Throttled
	}
	switch code {
	case "UnauthorizedOperation", "AccessDenied":
		return MissingRight
	case "InsufficientFreeAddressesInSubnet":
		return SubnetFull
	case codeNoRoom:
		return InstanceLimit
	case codeNoInterface, codeNoAttachment, "InvalidNetworkInterface.InUse", "InvalidInstanceID.NotFound", "IncorrectInstanceState", "IncorrectState":
		return NotYetConsistent
	case "InvalidParameterValue":
		// EC2 uses this one code for many things.
		switch {
		case strings.Contains(message, "sufficient free"):
			return SubnetFull
		case strings.Contains(message, "already"), strings.Contains(message, "in use"):
			return NotYetConsistent
		}
	}
	return Refused
}

// oneLine makes text from outside safe for a log or a status.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf("%.500s", text))
}
