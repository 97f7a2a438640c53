package engine

import (
	"testing"
	"time"
)

func TestBatchesShrinkOnlyIfThatMakesThemQuicker(t *testing.T) {
	const most = 2000
	for _, c := range []struct {
		fixed, perRow time.Duration
		least, most   int
	}{
		{1200 * time.Millisecond, time.Microsecond, most, most},
		{5 * time.Second, 10 * time.Microsecond, most, most},
		{0, 10 * time.Millisecond, 25, 200},
	} {
		s := sizer{rows: most, most: most, timeout: 30 * time.Second}
		for range 20 {
			s.note(s.rows, c.fixed+time.Duration(s.rows)*c.perRow)
		}
		if s.rows < c.least || s.rows > c.most {
			t.Errorf("at %s and %s a row, a batch ends up with %d rows", c.fixed, c.perRow, s.rows)
		}
	}
}
