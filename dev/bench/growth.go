package main

// measureGrowth has one poller, and so its kept plans, outlast a growth from no rows to a million. Nothing
// is analysed meanwhile, which would have the plans made again.
func measureGrowth(b *bench) {
	b.settings = []string{"autovacuum=off"}
	s := b.newSite()
	s.settle()
	s.run()
	before := s.punctuality(1)

	n := b.rows(1_000_000)
	s.exec(`INSERT INTO wm_news (id, user_id, channel_id, title, content, status, publish_time)
	        SELECT i, i % 100 + 1, i % 10 + 1, 'Article ' || i, md5(i::text), 4, now() - interval '30 days' + i * interval '1 second'
	        FROM generate_series(1001, 1000 + $1::int) i`, n)
	s.await(`SELECT coalesce(sum(done), 0) >= $1 FROM presstime.tally`, n+len(before))
	rate := s.number(`SELECT $1 / extract(epoch FROM max(done_at) - min(done_at)) FROM presstime.done WHERE key::bigint > 1000`, n)
	s.exec("CHECKPOINT")
	s.calm()
	stale := s.punctuality(10_000_000)
	s.settle()
	analysed := s.punctuality(20_000_000)

	note("with empty tables: median lateness", percentile(before, 0.5), "ms")
	note("a million articles with short bodies then drain at", rate, "articles/s")
	note("before they are analysed: median lateness", percentile(stale, 0.5), "ms")
	atMost("p99", percentile(stale, 0.99), 50, "ms")
	note("after that: median lateness", percentile(analysed, 0.5), "ms")
	atMost("p99", percentile(analysed, 0.99), 15, "ms")
}
