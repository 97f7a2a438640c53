package main

import (
	"fmt"
	"os"
	"time"
)

// withStatementCounts must be called before the first site.
func (b *bench) withStatementCounts() {
	b.settings = []string{"shared_preload_libraries=pg_stat_statements", "pg_stat_statements.track_planning=on"}
}

// idleCost is the statements a second, and the server's milliseconds in them, over ten seconds.
func (s *site) idleCost() (statements, busy float64) {
	s.exec(`CREATE EXTENSION IF NOT EXISTS pg_stat_statements`)
	s.sleep(3 * time.Second)
	s.exec(`SELECT pg_stat_statements_reset()`)
	s.sleep(10 * time.Second)
	check(s.db.QueryRowContext(s.ctx, `
		SELECT sum(calls) / 10, sum(total_plan_time + total_exec_time) / 10
		FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_statements%'`).Scan(&statements, &busy))
	return statements, busy
}

type scaleFigures struct{ median, p99, idle, drain, dashboard float64 }

var _ = scenario("scale", func(b *bench) {
	b.withStatementCounts()
	small, large := b.atScale(b.rows(100_000)), b.atScale(b.rows(1_000_000))
	atMost("median lateness, large over small", large.median/small.median, 1.5, "times")
	atMost("p99 lateness, large over small", large.p99/small.p99, 1.5, "times")
	atMost("idle cost, large over small", large.idle/small.idle, 1.5, "times")
	atMost("drain rate, small over large", small.drain/large.drain, 1.5, "times")
	atMost("sql/dashboard.sql, large", large.dashboard, 200, "ms")
})

// atScale measures beside n published and n scheduled articles. Those have short bodies, to load quickly.
func (b *bench) atScale(n int) scaleFigures {
	s := b.newSite()
	defer s.drop()
	s.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, content, status, publish_time)
	        SELECT i, i % 100 + 1, i % 10 + 1, 'Article ' || i, md5(i::text), 4,
	               now() + CASE WHEN i <= $1 THEN interval '-30 days' ELSE interval '1 day' END + i * interval '1 second'
	        FROM generate_series(1, 2 * $1::int) i`, n)
	s.settle()
	s.once()
	s.settle()

	var f scaleFigures
	dashboard := string(must(os.ReadFile("../sql/dashboard.sql")))
	var times []float64
	for range 5 {
		start := time.Now()
		s.exec(dashboard)
		times = append(times, milliseconds(time.Since(start)))
	}
	f.dashboard = percentile(times, 1)

	poller := s.run()
	_, f.idle = s.idleCost()
	late := s.lateness(s.stream(10_000_000, 600, 30*time.Second))
	f.median, f.p99 = percentile(late, 0.5), percentile(late, 0.99)
	check(poller.Stop())

	backlog := b.rows(100_000)
	s.backlog(20_000_000, backlog)
	s.settle()
	took, _ := s.once()
	f.drain = float64(backlog) / took.Seconds()

	note(fmt.Sprintf("%d published and as many scheduled: median lateness", n), f.median, "ms")
	note("p99 lateness", f.p99, "ms")
	note("idle cost", f.idle, "ms of server time a second")
	note("drain", f.drain, "articles/s")
	note("sql/dashboard.sql, worst of 5", f.dashboard, "ms")
	return f
}
