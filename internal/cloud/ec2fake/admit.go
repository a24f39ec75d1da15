package ec2fake

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/time/rate"
)

const apiVersion = "2016-11-15"

var handlers = map[string]func(*Fake, *query) (reply, error){
	DescribeInstances:               (*Fake).describeInstances,
	DescribeInstanceTypes:           (*Fake).describeTypes,
	DescribeSubnets:                 (*Fake).describeSubnets,
	DescribeNetworkInterfaces:       (*Fake).describeInterfaces,
	CreateNetworkInterface:          (*Fake).createInterface,
	AttachNetworkInterface:          (*Fake).attachInterface,
	ModifyNetworkInterfaceAttribute: (*Fake).modifyInterface,
	DeleteNetworkInterface:          (*Fake).deleteInterface,
}

// admitAndRun checks the signature's region, the rate limit and the rights. A request that fails later has still used a
// token from its bucket.
func (f *Fake) admitAndRun(call Call, authorization string, fault Fault) (reply, error) {
	q := &query{rest: maps.Clone(call.Params)}
	handler := handlers[q.optional("Action")]
	switch {
	case !strings.Contains(authorization, "/"+f.config.Region+"/ec2/aws4_request"):
		return reply{}, &Error{"AuthFailure", "AWS was not able to validate the provided access credentials", http.StatusUnauthorized}
	case handler == nil || q.optional("Version") != apiVersion:
		return reply{}, refuse("InvalidAction", "The action %s is not valid for this web service.", call.Action)
	case fault == Throttle || !f.takeToken(call.Action):
		return reply{}, &Error{"RequestLimitExceeded", "Request limit exceeded.", http.StatusServiceUnavailable}
	case fault == FailInternally:
		return reply{}, &Error{"InternalError", "An internal error has occurred", http.StatusInternalServerError}
	}
	for _, need := range call.Needs {
		if slices.Contains(f.denied, need.Action) {
			return reply{}, &Error{
				"UnauthorizedOperation",
				"You are not authorized to perform this operation. User: arn:aws:iam::000000000000:user/made-up is not authorized to perform: " +
					need.Action + " on resource: " + need.Resource + ". Encoded authorization failure message: " + strings.Repeat("x", 900),
				http.StatusForbidden,
			}
		}
	}
	return handler(f, q)
}

func (f *Fake) takeToken(action string) bool {
	limit := f.config.Writes
	if strings.HasPrefix(action, "Describe") {
		limit = f.config.Describes
	}
	if limit == (Limit{}) {
		return true
	}
	if f.buckets[action] == nil {
		f.buckets[action] = rate.NewLimiter(rate.Limit(limit.PerSecond), limit.Burst)
	}
	return f.buckets[action].Allow()
}
