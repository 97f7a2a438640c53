package ops

import (
	"reflect"
	"testing"

	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/schema"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestThePagesOfJobsAddUpToTheView(t *testing.T) {
	db, _ := pgtest.New(t)
	pgtest.Exec(t, db, `
		INSERT INTO presstime.kind (kind, digest) VALUES ('deadline:a', ''), ('deliver:a', ''), ('deliver:b', ''), ('schedule:a', '');
		INSERT INTO presstime.schedule (kind, spec, timezone, previous_slot, next_slot) VALUES ('schedule:a', '@daily', 'UTC', now(), '2090-01-01');
		INSERT INTO wm_news (id, status, publish_time)
		SELECT i, ('{4,8,9,1,4}'::int[])[i % 5 + 1], now() + (i % 2 - 0.5) * interval '1 day' FROM generate_series(1, 30) i;
		INSERT INTO presstime.takedown (news_id, due_at) SELECT id, publish_time FROM wm_news WHERE id < 14;
		INSERT INTO presstime.failure (kind, key, row_version, due_at, attempts, next_attempt_at, last_error)
		SELECT kind, id, CASE WHEN id = 6 THEN '1' ELSE xmin END, now(), 1, CASE WHEN id % 2 = 0 THEN now() END, 'no'
		FROM wm_news, unnest('{publish,takedown,deadline:a}'::text[]) kind WHERE id % 3 = 0;
		INSERT INTO presstime.delivery (event_id, kind, due_at, next_attempt_at, last_error)
		SELECT i, kind, now(), CASE WHEN i % 4 > 0 THEN now() END, CASE WHEN i % 2 = 0 THEN 'no' END
		FROM generate_series(7, 12) i, unnest('{deliver:a,deliver:b}'::text[]) kind`)
	for _, match := range []Match{{}, {Kind: "publish"}, {Kind: "publish:x"}, {Kind: "takedown"}, {Kind: "deliver:b"}, {Kind: "deadline:a"}, {Key: "9"}, {Key: "09"}} {
		for _, state := range []string{"", "scheduled", "due", "retrying", "failed"} {
			var want, got []Job
			if err := db.Select(&want, `
				SELECT kind, key, state, due_at, attempts, next_attempt_at, last_error FROM presstime.jobs
				WHERE $1 IN ('', kind) AND $2 IN ('', key) AND $3 IN ('', state)
				ORDER BY split_part(kind, ':', 1), CASE WHEN kind ~ '^(publish|takedown|deliver)' THEN key::bigint END, kind, key COLLATE "C"`,
				match.Kind, match.Key, state); err != nil {
				t.Fatal(err)
			}
			for request := (news.PageRequest{Limit: 3}); len(got) <= len(want); {
				page, err := NewBoard(db, schema.Layout{Name: schema.AP}).Jobs(t.Context(), match, state, request)
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, page.Items...)
				if request.Cursor = page.NextCursor; request.Cursor == "" {
					break
				}
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%+v %q:\n got %+v\nwant %+v", match, state, got, want)
			}
		}
	}
}
