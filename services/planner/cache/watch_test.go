package cache_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nodemuster/nodemuster/services/planner/cache"
)

var (
	errMissing   = apierrors.NewNotFound(schema.GroupResource{}, "")
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	errOutage    = apierrors.NewInternalError(errors.New("busy"))
)

// server is a collection of ConfigMaps that it lists one to a page, and what a handler has been told of them.
type server struct {
	mu                sync.Mutex
	names             []string
	listErr, watchErr error
	stream            *watch.RaceFreeFakeWatcher

	seen   map[string]string
	phases []cache.Phase
	state  cache.State
}

func configMap(name, version string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, ResourceVersion: version}}
}

func (s *server) List(_ context.Context, options metav1.ListOptions) (*corev1.ConfigMapList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := strconv.Atoi(options.Continue)
	page := &corev1.ConfigMapList{Items: []corev1.ConfigMap{*configMap(s.names[i], "1")}}
	if i+1 < len(s.names) {
		page.Continue = strconv.Itoa(i + 1)
	}
	return page, s.listErr
}

func (s *server) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stream = watch.NewRaceFreeFake()
	return s.stream, s.watchErr
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// change makes a change that the watch does not show, and ends the watch so that the collection is listed again.
func (s *server) change(edit func()) {
	s.locked(func() {
		edit()
		s.stream.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
	})
	time.Sleep(time.Minute)
	synctest.Wait()
}

func (s *server) follow(t *testing.T, mustWatch bool) {
	s.seen, s.stream = map[string]string{}, watch.NewRaceFreeFake()
	go cache.Watch(t.Context(), s, cache.Handler[string]{
		Prune:  func(object runtime.Object) string { return object.(*corev1.ConfigMap).ResourceVersion },
		Set:    func(key, version string) { s.locked(func() { s.seen[key] = version }) },
		Delete: func(key string) { s.locked(func() { delete(s.seen, key) }) },
		Listed: func(state cache.State) {
			s.locked(func() {
				if s.state = state; len(s.phases) == 0 || s.phases[len(s.phases)-1] != state.Phase {
					s.phases = append(s.phases, state.Phase)
				}
			})
		},
		MustWatch: mustWatch,
	})
	time.Sleep(time.Minute)
	synctest.Wait()
}

func TestTheHandlerSeesEveryPageEveryEventAndWhatANewListingLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{names: []string{"a", "b", "c"}}
		s.follow(t, false)
		s.stream.Modify(configMap("a", "2"))
		s.stream.Delete(configMap("b", "3"))
		synctest.Wait()
		assert.Equal(t, map[string]string{"team/a": "2", "team/c": "1"}, s.seen)

		s.change(func() { s.names = []string{"a", "d"} })
		assert.Equal(t, map[string]string{"team/a": "1", "team/d": "1"}, s.seen)
	})
}

func TestAnOutageKeepsThePhaseAndALastingRefusalChangesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{names: []string{"a"}, listErr: errOutage}
		s.follow(t, false)
		require.False(t, s.state.Answered())
		for _, step := range []struct {
			err  error
			want cache.Phase
		}{{errMissing, cache.Missing}, {nil, cache.Synced}, {errOutage, cache.Synced}, {errForbidden, cache.Forbidden}, {errOutage, cache.Forbidden}, {nil, cache.Synced}} {
			s.change(func() { s.listErr = step.err })
			s.locked(func() {
				assert.Equal(t, step.want, s.state.Phase)
				assert.Equal(t, step.err == nil, s.state.Current())
				assert.ErrorIs(t, s.state.Err, step.err)
			})
		}
	})
}

func TestARefusedWatchNeverMakesTheStateFlap(t *testing.T) {
	for mustWatch, want := range map[bool]cache.Phase{false: cache.Synced, true: cache.Forbidden} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{names: []string{"a"}, watchErr: errForbidden}
			s.follow(t, mustWatch)
			s.locked(func() { assert.Equal(t, []cache.Phase{want}, s.phases) })
		})
	}
}
