package main

func measureBurst(b *bench) {
	s := b.newSite()
	s.run()
	articles := s.approve(1, b.rows(10_000), `now() + interval '4 seconds'`)
	s.exec("ANALYZE")
	atMost("10,000 due at one instant: the last is out after", percentile(s.lateness(articles), 1), 1000, "ms")
}
