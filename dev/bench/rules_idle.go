package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/lib/pq"
)

// idleLoad is what a client costs the server in a second.
type idleLoad struct {
	statements, processor float64 // milliseconds: planning and running, by pg_stat_statements; and all that its backends take
	transactionIDs        float64
	growth, memory        float64 // of Presstime's tables in all that time, in kB; and its backends' own, in MB
}

func measureIdleRules(b *bench) {
	b.withStatementCounts()
	b.settings = append(b.settings, "autovacuum=off") // which takes transaction ids for the tables that were just made
	none, _ := b.idleRules(0)
	ours, floor := b.idleRules(200)
	many, _ := b.idleRules(b.rows(2000))
	note("a poller with no rule: statements", none.statements, "ms a second")
	note("its backends' processor time", none.processor, "ms a second")
	note("what 200 idle rules add: statements", ours.statements-none.statements, "ms a second")
	note("processor time", ours.processor-none.processor, "ms a second")
	note("the floor, one prepared statement for 200 tables: statements", floor.statements, "ms a second")
	note("processor time", floor.processor, "ms a second")
	atMost("ours over the floor: statements", (ours.statements-none.statements)/floor.statements, 5, "times")
	atMost("processor time", (ours.processor-none.processor)/floor.processor, 5, "times")
	note("transaction ids, with no rule", none.transactionIDs, "a second")
	atMost("with 200", ours.transactionIDs, none.transactionIDs+0.1, "a second")
	note("growth of Presstime's tables under an old snapshot, with no rule", none.growth, "kB")
	note("with 200", ours.growth, "kB")
	atMost("2,000 rules over 200: statements", (many.statements-none.statements)/(ours.statements-none.statements), 10, "times")
	atMost("processor time", (many.processor-none.processor)/(ours.processor-none.processor), 10, "times")
	note("the backends' own memory, with 200", ours.memory, "MB")
	note("with 2,000", many.memory, "MB")
}

// idleRules runs n rules, each on a table of its own with 1,000 future rows, and then the floor on those tables.
func (b *bench) idleRules(n int) (ours, floor idleLoad) {
	s := b.newSite()
	defer s.drop()
	rules, firsts := "deadlines: {", []string{"1"}
	for i := range n {
		s.exec(fmt.Sprintf(`CREATE TABLE task_%d AS SELECT id, true AS open, now() + interval '1 day' + id * interval '1 minute' AS due FROM generate_series(1, 1000) id;
			ALTER TABLE task_%[1]d ADD PRIMARY KEY (id); CREATE INDEX ON task_%[1]d (due) WHERE open`, i))
		rules += fmt.Sprintf("\n  r%d: {table: task_%[1]d, where: open, due: due, set: open = false},", i)
		firsts = append(firsts, fmt.Sprintf("(SELECT min(due) FROM task_%d WHERE open)", i))
	}
	s.exec(`CREATE EXTENSION pg_stat_statements`)
	s.settle()
	args := []string{"--database-url=" + s.url + "&application_name=measured"}
	if n > 0 {
		args = append(args, "--config="+s.file("presstime.yaml", rules+"\n}"))
	}
	poller := s.run(args...)
	s.await(`SELECT count(*) = $1 FROM presstime.deadline WHERE scheduled = 1000`, n)
	s.sleep(15 * time.Second)
	snapshot := s.db.MustBeginTx(s.ctx, nil)
	snapshot.MustExec(`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM wm_news`)
	ours = s.load(func() { s.sleep(time.Second) })
	check(snapshot.Rollback())
	check(poller.Stop())
	if n != 200 {
		return ours, floor
	}

	conn := must(s.db.Conn(s.ctx))
	defer func() { check(conn.Close()) }()
	must(conn.ExecContext(s.ctx, "SET application_name = measured; PREPARE floor AS SELECT "+strings.Join(firsts, ", ")+"; EXECUTE floor"))
	return ours, s.load(func() {
		must(conn.ExecContext(s.ctx, "EXECUTE floor"))
		s.sleep(time.Second)
	})
}

// load measures the backends that are named measured, over 60 calls of second.
func (s *site) load(second func()) idleLoad {
	read := func() (l idleLoad) {
		var pids pq.Int64Array
		check(s.db.QueryRowContext(s.ctx, `
			SELECT (SELECT coalesce(sum(total_plan_time + total_exec_time), 0) FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_statements%'),
			       pg_snapshot_xmax(pg_current_snapshot())::text::float8,
			       (SELECT sum(pg_total_relation_size(oid)) / 1000 FROM pg_class WHERE relnamespace = 'presstime'::regnamespace AND relkind = 'r'),
			       ARRAY(SELECT pid FROM pg_stat_activity WHERE application_name = 'measured')`).Scan(&l.statements, &l.transactionIDs, &l.growth, &pids))
		for _, pid := range pids {
			var nanoseconds, kibibytes float64
			schedule, _ := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", pid))
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			_, private, _ := strings.Cut(string(status), "RssAnon:")
			_, _ = fmt.Sscan(string(schedule), &nanoseconds)
			_, _ = fmt.Sscan(private, &kibibytes)
			l.processor, l.memory = l.processor+nanoseconds/1e6, l.memory+kibibytes*1024/1e6
		}
		return l
	}
	s.exec(`SELECT pg_stat_statements_reset()`)
	start, before := time.Now(), read()
	for range max(int(60*s.scale), 10) {
		second()
	}
	after, seconds := read(), time.Since(start).Seconds()
	return idleLoad{
		statements: (after.statements - before.statements) / seconds, processor: (after.processor - before.processor) / seconds,
		transactionIDs: (after.transactionIDs - before.transactionIDs) / seconds, growth: after.growth - before.growth, memory: after.memory,
	}
}
