package testenv

import (
	"bytes"
	"path"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Request is a kind of API request.
type Request struct {
	// Verb is as the API server names it: GET, LIST, POST, PUT, PATCH, APPLY, DELETE or WATCH.
	Verb string
	// Resource includes any subresource, as in "nodes/status".
	Resource string
	// Code is the HTTP status, as in "409".
	Code string
}

// Requests counts finished requests from every client, the test and the API server itself included.
type Requests map[Request]int

// Requests reads the API server's own counts, which start over when it restarts.
func (c *Cluster) Requests() Requests {
	c.t.Helper()
	text, err := c.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(c.t.Context())
	Check(c.t, err)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	Check(c.t, err)
	counts := Requests{}
	for _, series := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range series.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if labels["resource"] != "" {
			request := Request{Verb: labels["verb"], Resource: path.Join(labels["resource"], labels["subresource"]), Code: labels["code"]}
			counts[request] += int(series.GetCounter().GetValue())
		}
	}
	return counts
}

// Since returns what was counted after an earlier reading.
func (r Requests) Since(earlier Requests) Requests {
	added := Requests{}
	for request, count := range r {
		if count > earlier[request] {
			added[request] = count - earlier[request]
		}
	}
	return added
}

// Count sums the requests with this verb and resource, whatever their outcome.
func (r Requests) Count(verb, resource string) (sum int) {
	for request, count := range r {
		if request.Verb == verb && request.Resource == resource {
			sum += count
		}
	}
	return sum
}

// Writes sums the attempts to create, change or delete the given resources.
func (r Requests) Writes(resources ...string) (sum int) {
	for _, resource := range resources {
		for _, verb := range []string{"POST", "PUT", "PATCH", "APPLY", "DELETE"} {
			sum += r.Count(verb, resource)
		}
	}
	return sum
}
