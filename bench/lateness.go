package main

import "time"

func measureLateness(b *bench) {
	s := b.newSite()
	s.run()
	ours := s.punctuality(1)

	waits := s.lateApprovals(1001)
	s.drop()

	p := b.newSite().newPeer(8, 200)
	stop := p.start(100)
	articles := p.stream(1, 200, 10*time.Second)
	p.enqueue()
	theirs := p.lateness(articles)
	stop()

	note("200 articles over 10 s: median", percentile(ours, 0.5), "ms")
	atMost("p99", percentile(ours, 0.99), 15, "ms")
	note("worst", percentile(ours, 1), "ms")
	note("River polling every 20 ms: median", percentile(theirs, 0.5), "ms")
	note("p99", percentile(theirs, 0.99), "ms")
	atMost("our p99 over River's", percentile(ours, 0.99)/percentile(theirs, 0.99), 1, "times")
	note("approved after its time, to published: median of 20", percentile(waits, 0.5), "ms")
	atMost("worst", percentile(waits, 1), 250, "ms")
}

// lateApprovals is the milliseconds from approval to commit of 20 articles. Each is approved an hour
// after its time, at a different point of the poll interval.
func (s *site) lateApprovals(first int) (waits []float64) {
	for id := first; id < first+20; id++ {
		s.sleep(time.Duration(id%20) * 13 * time.Millisecond)
		s.approve(id, 1, `now() - interval '1 hour'`)
		s.await(`SELECT status = 9 FROM wm_news WHERE id = $1`, id)
		waits = append(waits, s.number(`SELECT 1000 * extract(epoch FROM pg_xact_commit_timestamp(xmin) - created_time) FROM wm_news WHERE id = $1`, id))
	}
	return waits
}
