package cache

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// pruned wraps a pruned object with the namespace and name that the reflector needs as its key.
type pruned[T any] struct {
	metav1.PartialObjectMetadata

	value T
}

// store is the reflector's store, and passes each change to the Handler. It keeps only the keys, so that it can tell
// which objects were deleted between two listings.
type store[T any] struct {
	Handler[T]

	keys  map[string]struct{}
	state State
}

func (s *store[T]) report(err error) {
	if s.state = s.state.After(err); s.Listed != nil {
		s.Listed(s.state)
	}
}

func (s *store[T]) wrap(object runtime.Object) runtime.Object {
	if _, done := object.(*pruned[T]); done {
		return object
	}
	wrapped := &pruned[T]{value: s.Prune(object)}
	if own, ok := object.(metav1.Object); ok {
		wrapped.Namespace, wrapped.Name = own.GetNamespace(), own.GetName()
	}
	return wrapped
}

func (s *store[T]) Add(object any) error {
	wrapped := s.wrap(object.(runtime.Object)).(*pruned[T])
	key := toolscache.MetaObjectToName(wrapped).String()
	s.keys[key] = struct{}{}
	s.Set(key, wrapped.value)
	return nil
}

func (s *store[T]) Update(object any) error { return s.Add(object) }

func (s *store[T]) Delete(object any) error {
	key, err := toolscache.MetaNamespaceKeyFunc(object)
	if err != nil {
		return err
	}
	if _, known := s.keys[key]; known {
		delete(s.keys, key)
		s.Handler.Delete(key)
	}
	return nil
}

func (s *store[T]) Replace(objects []any, _ string) error {
	before := s.keys
	s.keys = make(map[string]struct{}, len(objects))
	for _, object := range objects {
		if err := s.Add(object); err != nil {
			return err
		}
	}
	for key := range before {
		if _, still := s.keys[key]; !still {
			s.Handler.Delete(key)
		}
	}
	s.report(nil)
	return nil
}

func (s *store[T]) Resync() error { return nil }
