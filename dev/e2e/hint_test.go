package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pgtest"
)

const listeners = `FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle' AND query = 'LISTEN "presstime"'`

// awaitRest waits until a leader that polls once an hour listens, and has made its first passes.
func (in *installation) awaitRest() {
	in.t.Helper()
	in.await("1", `SELECT count(*) `+listeners)
	in.await("true", `SELECT bool_and(drained_at IS NOT NULL) FROM presstime.kind WHERE kind = 'publish' OR kind LIKE 'deadline:%'`)
}

func TestAHintWakesTheLeader(t *testing.T) {
	t.Parallel()
	in := newExamples(t, `deadlines: {homework: {table: homework, where: "status = 'open'", due: deadline, set: "status = 'closed'", poll_interval: 1h}}`)
	api := in.startAPI()
	id := readAnswer[struct{ ID string }](api.as("editor", "POST /v1/news", draftWith(`"publishTime": "2020-01-01 09:00"`)).want(http.StatusCreated)).ID
	api.as("editor", "POST /v1/news/"+id+"/submit", "").want(http.StatusOK)
	in.startReplica("a", "--poll-interval", "1h")
	in.awaitRest()

	api.as("editor", "POST /v1/news/"+id+"/approve", "").want(http.StatusOK)
	in.awaitPublished()

	in.exec(`INSERT INTO homework (title, deadline) VALUES ('Past', '2020-01-01'); NOTIFY presstime, 'deadline:homework'`)
	in.await("true", `SELECT status = 'closed' FROM homework`)

	in.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'a'`)
	in.await("1", `SELECT count(*) `+listeners+` AND backend_start > (SELECT max(done_at) FROM presstime.history)`)
	in.approve(1, -time.Hour)
	in.exec(`NOTIFY presstime`)
	in.awaitPublished()
}

// takeDownBesideASink returns the statement that takes down a published article.
func (in *installation) takeDownBesideASink() string {
	in.approve(1, 0)
	in.poller("once", sinkFile(in.t, folderSink("site", in.t.TempDir(), "")))
	return `UPDATE wm_news SET enable = 0; SELECT presstime.schedule_takedown(id, now() + interval '1 hour') FROM wm_news`
}

func TestATakedownNotifiesAndAnOrdinaryWriteDoesNot(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	listener := pq.NewListener(in.url, time.Second, time.Second, nil)
	defer func() { must(t, listener.Close()) }()
	must(t, listener.Listen("presstime"))
	takeDown := in.takeDownBesideASink()
	in.exec(`UPDATE wm_news SET title = 'Another'; UPDATE ap_article SET views = 1, publish_time = publish_time - interval '1 day';
	         INSERT INTO ap_article (id, title, static_url) VALUES (7, 'Its own', '/7.html'); NOTIFY presstime, 'before'`)
	in.exec(takeDown)
	in.exec(`UPDATE wm_news SET enable = 1; NOTIFY presstime, 'shown'`)
	in.exec(`UPDATE ap_article_config SET is_delete = 1`)
	for _, want := range []string{"before", "takedown", "deliver", "shown", "deliver", "deliver"} {
		pgtest.Eventually(t, "the hint "+want, func() bool { return len(listener.Notify) > 0 })
		if got := (<-listener.Notify).Extra; got != want {
			t.Errorf("got the hint %q, want %q", got, want)
		}
	}
}

func TestATakedownCanBePartOfATwoPhaseCommit(t *testing.T) {
	t.Parallel()
	postgres, err := pgtest.StartPostgres(t.Context(), pgtest.PostgresOptions{Settings: []string{"max_prepared_transactions=2"}})
	must(t, err)
	t.Cleanup(func() { must(t, postgres.Stop()) })
	url := postgres.URL("postgres")
	in := &installation{t: t, url: url, env: []string{"PRESSTIME_DATABASE_URL=" + url}}
	in.poller("migrate")
	in.db = pgtest.Open(t, url)
	in.addDesk()
	in.exec(`BEGIN; ` + in.takeDownBesideASink() + `; PREPARE TRANSACTION 'takedown'`)
	in.exec(`COMMIT PREPARED 'takedown'`)
	in.wantRuleValue("1", `SELECT count(*) FROM presstime.still_public`)
}
