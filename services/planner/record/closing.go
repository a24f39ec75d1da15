package record

import "encoding/json"

// ClosingsAnnotation is the key under which the planners' Lease lists Closings.
const ClosingsAnnotation = "nodemuster.io/closings"

// Closing is a patch, sent or about to be, that takes a slot under a gate's maxUnavailable.
// It is kept on the Lease because the Node cannot show a patch that has yet to land.
type Closing struct {
	Rule string `json:"rule"`
	Node string `json:"node"`
}

// ParseClosings reads the annotation. One that is absent or damaged lists none.
func ParseClosings(text string) (closings []Closing) {
	if json.Unmarshal([]byte(text), &closings) != nil {
		return nil
	}
	return closings
}

// ClosingsText returns the annotation's value.
func ClosingsText(closings []Closing) string {
	text, _ := json.Marshal(closings) // Strings always encode.
	return string(text)
}
