package delivery

import (
	"testing"
)

func TestAFilterThatCanMatchNothingIsRefused(t *testing.T) {
	for pattern, valid := range map[string]bool{
		"*": true, "article.*": true, "*.down": true, "job.failed": true, "deadline.*": true, "schedule.weekly": true, "report.weekly": true, "order_1.*": true,
		"": false, "article": false, "article.publish": false, "a b": false, "a..b": false, "job.done": false, "Article.up": false, "presstime.test": false, "article.#": false, "article.?p": false, "deadline.": false,
	} {
		if _, err := EventFilter([]string{pattern}); (err == nil) != valid {
			t.Errorf("%q: %v", pattern, err)
		}
	}
}
