package deadline

import "time"

// A batch that takes longer than slowBatch is made smaller, so that a slow "then" holds no row for long.
const slowBatch = time.Second

// sizer chooses how many rows a batch has.
type sizer struct {
	rows   int
	before time.Duration // what the last batch took, if it was slow
	fixed  time.Duration // what a batch takes however small it is, as when it reads a whole table
}

// note takes in a batch of the current size.
func (s *sizer) note(claimed int, took time.Duration) {
	full := claimed == s.rows
	if full && s.before > 0 && took > s.before*3/4 { // fewer rows were no quicker
		s.fixed = min(took, batchTimeout/4)
	}
	s.fixed, s.before = min(s.fixed, took), 0
	if limit := max(slowBatch, 2*s.fixed); took > limit {
		s.rows, s.before = max(int(time.Duration(s.rows)*limit/took/2), 1), took
	} else if full {
		s.rows = min(2*s.rows, maxBatch)
	}
}
