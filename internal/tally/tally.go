// Package tally words the dashboard's counts as no more exact than they are.
package tally

import (
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/presstime/presstime/pkg/jobs"
)

// mostCounted is where the views stop counting, and estimate.
const mostCounted = 100_000

// Count is a count of jobs.
func Count(n int64) string {
	digits := message.NewPrinter(language.English).Sprint(n)
	if n > mostCounted {
		return "about " + digits
	}
	return digits
}

// Due is the jobs of a kind that are due.
func Due(k jobs.Kind) string {
	switch {
	case !k.DueAtLeast || k.Due > mostCounted:
		return Count(k.Due)
	case k.Due == 0:
		return "not known"
	}
	return "at least " + Count(k.Due)
}
