package eni

import (
	"context"
	"sync"
)

// cache keeps facts that never change. It holds only what EC2 has confirmed, so the account bounds its size.
type cache[V any] struct {
	// lookups takes one key at a time, because EC2 fails a whole request for one unknown ID.
	lookups batcher[V]
	values  sync.Map
}

func newCache[V any](fetch func(ctx context.Context, key string) (V, error)) *cache[V] {
	c := &cache[V]{}
	c.lookups.size = 1
	c.lookups.fetch = func(ctx context.Context, keys []string) (map[string]V, error) {
		key := keys[0]
		value, known := c.load(key)
		if !known {
			var err error
			if value, err = fetch(ctx, key); err != nil {
				return nil, err
			}
			c.values.Store(key, value)
		}
		return map[string]V{key: value}, nil
	}
	return c
}

func (c *cache[V]) get(ctx context.Context, key string) (V, error) {
	if value, known := c.load(key); known {
		return value, nil
	}
	return c.lookups.get(ctx, key)
}

func (c *cache[V]) load(key string) (V, bool) {
	stored, _ := c.values.Load(key)
	value, known := stored.(V)
	return value, known
}
