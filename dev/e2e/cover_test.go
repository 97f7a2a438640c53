package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
)

const coveredRules = `
deadlines:
  homework: {table: homework, where: "status = 'open'", due: deadline, set: "status = 'closed'"}
schedules:
  tick: {cron: "* * * * * *"}
`

// With a lease of ten minutes, nobody is elected in the leader's place.
func TestAStandbyCoversEveryKindOfJob(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			in := newExamples(t, coveredRules)
			in.exec(`DROP INDEX ap_article_presstime_feed`) // a fault that stops nothing
			in.startEtcd()
			leader, standby := in.startPair("--lease", "10m")
			in.approve(1, 0)
			in.awaitPublished()
			in.await("true", `SELECT next_poll_at IS NOT NULL FROM presstime.deadline WHERE kind = 'deadline:homework'`)
			must(t, leader.Signal(signal))
			t.Cleanup(func() { _ = leader.Signal(syscall.SIGKILL) })
			in.awaitPollers("b standby")

			in.exec(`SELECT presstime.schedule_takedown(id, now() + interval '1 second') FROM wm_news;
			         INSERT INTO wm_news (id, user_id, channel_id, type, status, title, content, publish_time)
			         VALUES (1, 1, 1, 0, 4, 'A member', '[]', NULL), (2, 1, 1, 0, 4, 'Approved late', '[]', '2020-01-01');
			         SELECT presstime.create_release('Launch', now() + interval '1 second', '{1}');
			         INSERT INTO homework (title, deadline) VALUES ('Past', '2020-01-01'), ('Soon', now() + interval '2 seconds')`)
			in.approve(10, 2*time.Second)
			in.awaitPublished()
			in.await("deadline:homework 2, release 1, takedown 1", `
				SELECT string_agg(kind || ' ' || count, ', ' ORDER BY kind)
				FROM (SELECT kind, count(*) FROM presstime.history WHERE poller = 'b' AND kind NOT IN ('publish', 'schedule:tick') GROUP BY kind) covered`)
			in.await("true", `SELECT count(*) > 1 FROM presstime.history WHERE poller = 'b' AND kind = 'schedule:tick'`)
			awaitSeries(t, standby.listen, `presstime_role{role="standby"} 1`, `presstime_jobs_covered_total{kind="deadline:homework"} 2`,
				`presstime_jobs_covered_total{kind="release"} 1`, `presstime_jobs_covered_total{kind="takedown"} 1`)
			if strings.Contains(standby.Output(), "covering for the leader is failing") {
				t.Error("a cover that did its jobs counts as failed")
			}
		})
	}
}

func TestAStandbyFinishesTheBacklogOfARuleThatIsSeldomPolled(t *testing.T) {
	t.Parallel()
	in := newExamples(t, `deadlines: {homework: {table: homework, where: "status = 'open'", due: deadline, set: "status = 'closed'", poll_interval: 1h}}`)
	in.startEtcd()
	leader, _ := in.startPair("--lease", "10m")
	in.awaitRest()
	must(t, leader.Signal(syscall.SIGKILL))
	in.awaitPollers("b standby")

	// This is what a leader leaves that dies between two batches.
	in.exec(`INSERT INTO homework (title, deadline) SELECT 'Left', now() - interval '1 day' FROM generate_series(1, 7000);
	         UPDATE presstime.deadline SET next_work_at = now()`)
	in.await("0", `SELECT count(*) FROM homework WHERE status = 'open'`)
}

func TestAStandbyCoversNothingThatAPreconditionStops(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.startEtcd()
	leader, standby := in.startPair("--lease", "10m")
	must(t, leader.Signal(syscall.SIGKILL))
	in.awaitPollers("b standby")
	in.await("true", `SELECT last_seen > started_at + interval '6 seconds' FROM presstime.pollers`) // its first reading is old by then
	in.exec(`CREATE OR REPLACE FUNCTION presstime.has_app_triggers() RETURNS boolean RETURN false`)
	in.approve(1, 0)
	awaitOutput(t, standby.Process, "has_app_triggers")
	in.wantRuleValue("0", `SELECT count(*) FROM ap_article`)
	in.poller("migrate")
	in.awaitPublished()
}

func TestAStandbyCoversForOneSilentConnection(t *testing.T) {
	t.Parallel()
	in := newExamples(t, coveredRules)
	in.startEtcd()
	path, url := in.databaseProxy()
	in.startPair("--database-url", url, "--lease", "10m")
	path.SilenceOne("presstime.run_slot(") // which holds the leader's schedule for five minutes
	in.await("true", `SELECT count(*) > 2 FROM presstime.history WHERE poller = 'b' AND kind = 'schedule:tick'`)
	path.SilenceOne("presstime.look(") // and this its rule, for as long
	in.await("true", `SELECT 'deadline:homework' = ANY (stalled) FROM presstime.heartbeat WHERE id = 'a'`)
	pgtest.Eventually(t, "the standby to do a row that no poll of the leader's has seen", func() bool {
		in.exec(`INSERT INTO homework (title, deadline) VALUES ('Past', '2020-01-01')`)
		return in.value(`SELECT count(*) > 0 FROM presstime.history WHERE poller = 'b' AND kind = 'deadline:homework'`) == "true"
	})
	in.wantPublisher("a")
	path.Drop()
}
