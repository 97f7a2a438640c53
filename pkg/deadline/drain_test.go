package deadline

import (
	"testing"

	"github.com/presstime/presstime/pkg/engine"
)

func TestABacklogThatWasLeftToAnotherReplicaDelaysNoLaterRow(t *testing.T) {
	f := newFixture(t, "timestamptz")
	f.overdue(5000)
	standby := f.rule()
	first, err := standby.Pass(t.Context(), engine.Pass{Mode: engine.Cover, Term: 1})
	f.must(err)
	f.once(5000-first.Done, 0)

	f.exec(`INSERT INTO task (id, due) VALUES (0, now() - interval '4 days')`)
	if next, err := standby.Pass(t.Context(), engine.Pass{Mode: engine.Cover, Term: 2}); err != nil || next.Done != 1 {
		t.Errorf("got %+v, %v; want the new row done", next, err)
	}
}
