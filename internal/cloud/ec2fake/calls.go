package ec2fake

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Call is a request that reached the fake.
type Call struct {
	At     time.Time
	Action string
	Params url.Values
	// Needs lists what IAM would have to allow.
	Needs []Permission
	// Code is that of the error with which it was answered, and is empty for a success.
	Code string
}

// Permission is one action on one resource, as IAM sees it.
type Permission struct {
	// Action is like ec2:CreateTags. Resource is a type, such as network-interface, or * for a describe.
	Action, Resource string
	// Context holds the condition keys, such as aws:RequestTag/NAME.
	Context map[string]string
}

// Fault is what goes wrong with a request.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	// Throttle answers RequestLimitExceeded, whatever the bucket holds.
	Throttle
	// FailInternally answers InternalError, and does nothing.
	FailInternally
	// LoseRequest breaks the connection, and does nothing.
	LoseRequest
	// LoseReply does what was asked, and breaks the connection.
	LoseReply
	// HangReply does what was asked, and never answers.
	HangReply
)

// Inject has a function choose the fault of each later request; nil stops that. The function sees the Action and the
// Params, just before they take effect. It may call the Fake's methods, and may be running for several requests at once.
func (f *Fake) Inject(choose func(Call) Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inject = choose
}

// Deny sets the actions that IAM does not allow, such as ec2:CreateTags. Without arguments it allows everything again.
func (f *Fake) Deny(actions ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.denied = actions
}

// Calls returns the requests so far, in order, except those that were lost on the way.
func (f *Fake) Calls() []Call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

// Count returns how many calls of an action were answered with an error code. The empty code counts the successes.
func (f *Fake) Count(action, code string) int {
	return len(slices.DeleteFunc(f.Calls(), func(c Call) bool { return c.Action != action || c.Code != code }))
}

func (f *Fake) needs(call Call) []Permission {
	action := "ec2:" + call.Action
	if strings.HasPrefix(call.Action, "Describe") {
		return []Permission{{Action: action, Resource: "*"}}
	}
	if call.Action != CreateNetworkInterface {
		// An ENI that is gone keeps its tags here, so that a late request is not mistaken for one about another's ENI.
		var tags map[string]string
		if h := f.interfaces[call.Params.Get("NetworkInterfaceId")]; h != nil {
			tags = h.versions[0].value.Tags
		}
		needs := []Permission{{action, "network-interface", conditionKeys("aws:ResourceTag/", tags)}}
		if call.Action != DeleteNetworkInterface {
			needs = append(needs, Permission{Action: action, Resource: "instance"})
		}
		return needs
	}
	tags := (&query{rest: maps.Clone(call.Params)}).tags()
	needs := []Permission{
		{action, "network-interface", conditionKeys("aws:RequestTag/", tags)},
		{Action: action, Resource: "subnet"},
		{Action: action, Resource: "security-group"},
	}
	if len(tags) > 0 {
		keys := conditionKeys("aws:RequestTag/", tags)
		keys["ec2:CreateAction"] = call.Action
		needs = append(needs, Permission{"ec2:CreateTags", "network-interface", keys})
	}
	return needs
}

func conditionKeys(prefix string, tags map[string]string) map[string]string {
	keys := map[string]string{}
	for key, value := range tags {
		keys[prefix+key] = value
	}
	return keys
}
