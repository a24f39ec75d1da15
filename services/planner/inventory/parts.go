package inventory

import (
	"context"
	"time"

	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// partWait is how long other probes wait for one that has been asked for a part, before they are asked too.
const partWait = time.Second

// FindParts returns the parts with the given digests, and the digests of those that the caller must send.
//
// Every probe reports to a new planner at once, and nearly all of them have the same parts. So only the first is asked
// for a part, and the others wait a moment for it here.
func (s *Store) FindParts(ctx context.Context, digests [][]byte) (found []*part.Part, missing [][]byte) {
	for _, digest := range digests {
		p := part.Find(digest)
		if p == nil {
			// A caller that is to be asked for one part does not wait for another, since others may be waiting for it.
			if arrived := s.request(part.Digest(digest)); arrived != nil && missing == nil {
				select {
				case <-arrived:
				case <-ctx.Done():
				}
			}
			p = part.Find(digest)
		}
		if p == nil {
			missing = append(missing, digest)
		} else {
			found = append(found, p)
		}
	}
	return found, missing
}

// request returns a channel to wait on if a part has been asked for already. Otherwise it notes that it is now, and returns nil.
func (s *Store) request(digest part.Digest) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if arrived := s.requested[digest]; arrived != nil {
		return arrived
	}
	arrived := make(chan struct{})
	s.requested[digest] = arrived
	time.AfterFunc(partWait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.requested[digest] == arrived {
			s.endRequest(digest)
		}
	})
	return nil
}

// partsArrived wakes those who wait for any of a report's parts. The caller holds the lock.
func (s *Store) partsArrived(parts part.Set) {
	for _, p := range parts {
		if p != nil && s.requested[p.Digest] != nil {
			s.endRequest(p.Digest)
		}
	}
}

func (s *Store) endRequest(digest part.Digest) {
	close(s.requested[digest])
	delete(s.requested, digest)
}
