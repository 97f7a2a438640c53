package main

import (
	"fmt"
	"time"
)

// bareCopy is the least that publishing could cost one connection: no claim, no checks, no history.
const bareCopy = `
	INSERT INTO ap_article (id, title, author_id, author_name, channel_id, channel_name, layout, images, labels, created_time, publish_time)
	SELECT n.id, n.title, a.id, a.name, c.id, c.name, n.type, n.images, n.labels, n.created_time, n.publish_time
	FROM wm_news n JOIN ap_author a ON a.wm_user_id = n.user_id JOIN ap_channel c ON c.id = n.channel_id WHERE n.status = 4;
	INSERT INTO ap_article_config (article_id, is_down) SELECT id, 1 - enable FROM wm_news WHERE status = 4;
	INSERT INTO ap_article_content (article_id, content) SELECT id, content FROM wm_news WHERE status = 4;
	UPDATE wm_news SET status = 9, article_id = id WHERE status = 4`

func measureBacklog(b *bench) {
	n := b.rows(100_000)
	// rate gives a contender a backlog of its own, which it may prepare before it is timed.
	rate := func(prepare func(*site), drain func(*site) time.Duration) float64 {
		s := b.newSite()
		defer s.drop()
		s.backlog(1, n)
		prepare(s)
		s.settle()
		took := drain(s)
		s.mustHave(n)
		return float64(n) / took.Seconds()
	}
	bare := func(s *site) time.Duration {
		start := time.Now()
		s.exec(bareCopy)
		return time.Since(start)
	}
	// Not counted: whoever comes first has to create the log files that the others reuse.
	rate((*site).withoutTriggers, bare)

	var ours, copies []float64
	var memory float64
	for round := range 3 {
		ours = append(ours, rate(func(*site) {}, func(s *site) time.Duration {
			took, megabytes := s.timed("once")
			memory = max(memory, megabytes)
			return took
		}))
		copies = append(copies, rate((*site).withoutTriggers, bare))
		note("poller once", ours[round], "articles/s")
		note("bare SQL copy", copies[round], "articles/s")
	}
	median := percentile(ours, 0.5)
	atLeast("poller's median over the bare copy's median", median/percentile(copies, 0.5), 0.9, "times")
	atMost("poller's peak memory", memory, 64, "MB")

	for _, p := range peers {
		theirs := rate(func(s *site) { s.withoutTriggers(); p.install(s); s.exec(p.enqueue) }, func(s *site) time.Duration { return s.drainWith(p, n) })
		note(fmt.Sprintf("%s, %d workers on %d connections", p.name, p.fastest.workers, p.fastest.connections), theirs, "articles/s")
		atLeast("poller's median over that", median/theirs, 8, "times")
	}
}

// drainWith times a peer from its first article's commit to its last's. That leaves out its start, and marking the last jobs as done.
func (s *site) drainWith(p peer, n int) time.Duration {
	defer p.start(s, p.fastest)()
	s.awaitPublished(span{1, n})
	return time.Duration(s.number(`SELECT 1e9 * extract(epoch FROM max(at) - min(at)) FROM ap_article_config, pg_xact_commit_timestamp(xmin) at`))
}
