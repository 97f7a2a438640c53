package delivery_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/sink/pages"
)

func TestAHintHasAPageRemovedBesideABatchUnderWay(t *testing.T) {
	f, dir := parallelFixture(t), t.TempDir()
	sink, err := pages.New(pages.Config{Dir: dir})
	must(t, err)
	o := f.outbox("a", sink, nil)
	f.publish(1, 1)
	f.drain(o)
	f.publish(2, 2)
	thaw := f.freeze("a", sink)
	defer thaw()
	f.publish(3, 3)
	f.enable(1, 0)

	removals := o.Tasks()[1]
	if done := f.drain(removals).Done; done != 0 {
		t.Errorf("%d were done with no hint", done)
	}
	result, err := removals.Pass(t.Context(), engine.Pass{HintedAt: time.Now()})
	if _, statErr := os.Stat(filepath.Join(dir, "article/2024/03/09/1.html")); err != nil || result.Done != 1 || !os.IsNotExist(statErr) {
		t.Errorf("%d were done (%v), and the page gives %v", result.Done, err, statErr)
	}
	f.want("", stillPublic)
	f.want("2 3", `SELECT string_agg(article_id::text, ' ' ORDER BY article_id) FROM presstime.delivery JOIN presstime.event ON id = event_id`)
}
