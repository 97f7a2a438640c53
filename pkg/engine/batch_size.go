package engine

import (
	"sync"
	"time"
)

// A batch that takes longer than slowBatch is made smaller, so that no row is locked for long.
const slowBatch = time.Second

// sizer chooses how many rows a batch has.
type sizer struct {
	most    int
	timeout time.Duration

	mu       sync.Mutex
	rows     int
	lastSlow time.Duration // what the last batch took, if it was slow
	overhead time.Duration // what a batch takes however small it is, as when it reads a whole table
}

func (s *sizer) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows
}

// note takes in a batch that committed.
func (s *sizer) note(claimed int, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	full := claimed >= s.rows
	if full && s.lastSlow > 0 && took > s.lastSlow*3/4 { // fewer rows were no quicker
		s.overhead = min(took, s.timeout/4)
	}
	s.overhead, s.lastSlow = min(s.overhead, took), 0
	if limit := max(slowBatch, 2*s.overhead); took > limit {
		s.rows, s.lastSlow = max(int(time.Duration(s.rows)*limit/took/2), 1), took
	} else if full {
		s.rows = min(2*s.rows, s.most)
	}
}

// shrink takes in a batch of so many rows that timed out.
func (s *sizer) shrink(rows int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows, s.lastSlow = max(min(s.rows, rows/8), 1), 0
}
