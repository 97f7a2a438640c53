package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/presstime/presstime/pkg/engine"
)

// barePublish is the least that one article can cost: a function with a kept plan that makes the four writes.
const barePublish = `
	CREATE FUNCTION bare_publish(bigint) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan
	AS $$ BEGIN ` + publishOne + `; END $$`

func measureLateness(b *bench) {
	var ours, floor []float64
	theirs := make([][]float64, len(peers))
	for range 3 {
		s := b.newSite()
		s.run()
		ours = append(ours, s.punctuality(1)...)
		s.drop()
		floor = append(floor, b.floorLateness()...)
		for i, p := range peers {
			theirs[i] = append(theirs[i], b.peerLateness(p)...)
		}
	}
	noteLateness("600 articles, 20 a second", ours)
	noteLateness("the floor", floor)
	atMost("our median over the floor's", percentile(ours, 0.5)/percentile(floor, 0.5), 2, "times")
	atMost("our p99 over the floor's", percentile(ours, 0.99)/percentile(floor, 0.99), 2, "times")
	for i, p := range peers {
		noteLateness(p.name+", polling every 20 ms", theirs[i])
		atMost("our p99 over that", percentile(ours, 0.99)/percentile(theirs[i], 0.99), 0.2, "times")
	}

	s := b.newSite()
	s.run()
	waits := s.approvalsThroughAPI(1)
	note("approved through the API after its time, to published: median", percentile(waits, 0.5), "ms")
	atMost("p99", percentile(waits, 0.99), 25, "ms")
	waits = s.lateApprovals(1001)
	note("approved in SQL, with no hint: median of 20", percentile(waits, 0.5), "ms")
	atMost("worst", percentile(waits, 1), 250, "ms")
}

// floorLateness sleeps until each article is due, as exactly as the poller does, and calls barePublish on a connection that has its plan.
func (b *bench) floorLateness() []float64 {
	s := b.newSite()
	defer s.drop()
	s.withoutTriggers()
	s.exec(barePublish)
	articles := s.stream(1, 200, 10*time.Second)
	var due []time.Time
	check(s.db.SelectContext(s.ctx, &due, `SELECT publish_time FROM wm_news ORDER BY id`))
	s.exec(`SELECT bare_publish(0)`)
	for i, at := range due {
		s.sleep(time.Until(at) - 2*time.Millisecond)
		engine.SleepExactly(at)
		s.exec(fmt.Sprintf(`SELECT bare_publish(%d)`, articles.first+i))
	}
	return s.lateness(articles)
}

func (b *bench) peerLateness(p peer) []float64 {
	s := b.newSite()
	defer s.drop()
	s.withoutTriggers()
	p.install(s)
	defer p.start(s, tuning{workers: 8, connections: 9})()
	warmUp := s.approve(1001, 200, "now()") // for each connection to have its plan
	s.exec(p.enqueue)
	s.awaitPublished(warmUp)
	articles := s.stream(1, 200, 10*time.Second)
	s.exec(p.enqueue)
	return s.lateness(articles)
}

// approvalsThroughAPI is the milliseconds from the start of each of 300 requests to the commit of its article.
func (s *site) approvalsThroughAPI(first int) (waits []float64) {
	const n = 300
	api := s.startAPI()
	s.exec(`SELECT presstime.pause('publish')`)
	articles := s.approve(first, n, `now() - interval '1 hour'`)
	s.exec(`UPDATE wm_news SET status = 1 WHERE id >= $1`, first)
	s.exec(`SELECT presstime.resume('publish')`)
	var asked, out []time.Time
	for id := articles.first; id <= articles.last; id++ {
		s.sleep(time.Duration(40+id%23) * time.Millisecond)
		asked = append(asked, time.Now())
		api.call(http.MethodPost, fmt.Sprintf("/v1/news/%d/approve", id))
	}
	s.await(`NOT EXISTS (SELECT FROM wm_news WHERE status <> 9)`)
	check(s.db.SelectContext(s.ctx, &out, `SELECT pg_xact_commit_timestamp(xmin) FROM wm_news WHERE id >= $1 ORDER BY id`, first))
	for i := range out {
		waits = append(waits, milliseconds(out[i].Sub(asked[i])))
	}
	return waits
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
