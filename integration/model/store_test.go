package model

import (
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// store is the model's etcd. The world's lock guards it.
type store struct {
	// objects is keyed by resource and then by name.
	objects map[string]map[string]*object
	// changes has all that ever happened. The version of each is its place, counted from 2.
	changes []change
	changed *sync.Cond
}

// object is one version of an object.
type object struct {
	unstructured.Unstructured

	json     []byte
	storedAt time.Time
	// state is filled in for a Node, on first use.
	state *state
}

type change struct {
	resource string
	kind     watch.EventType
	object   *object
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode[T any](text []byte) *T {
	value := new(T)
	return must(value, json.Unmarshal(text, value))
}

func newObject(text []byte) *object {
	o := &object{json: text}
	return must(o, o.UnmarshalJSON(text))
}

func (s *store) version() int { return len(s.changes) + 1 }

// put creates or replaces an object, whatever its version.
func (s *store) put(resource string, o *object) {
	kind := watch.Modified
	if before := s.objects[resource][o.GetName()]; before != nil {
		o.SetUID(before.GetUID())
		o.SetCreationTimestamp(before.GetCreationTimestamp())
	} else {
		kind = watch.Added
		o.SetUID(types.UID(fmt.Sprint("uid-", s.version())))
		o.SetCreationTimestamp(metav1.NewTime(time.Now()))
	}
	if s.objects[resource] == nil {
		s.objects[resource] = map[string]*object{}
	}
	s.objects[resource][o.GetName()] = o
	s.announce(change{resource, kind, o})
}

func (s *store) delete(resource, name string) {
	if before := s.objects[resource][name]; before != nil {
		delete(s.objects[resource], name)
		s.announce(change{resource, watch.Deleted, newObject(before.json)})
	}
}

func (s *store) announce(c change) {
	s.changes = append(s.changes, c)
	c.object.SetResourceVersion(strconv.Itoa(s.version()))
	c.object.json = must(json.Marshal(c.object.Object))
	c.object.storedAt = time.Now()
	s.changed.Broadcast()
}
