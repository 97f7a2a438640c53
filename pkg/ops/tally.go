package ops

import (
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// This file words the dashboard's counts as no more exact than they are.

// mostCounted is where the views stop counting, and estimate.
const mostCounted = 100_000

// FormatCount is a count of jobs.
func FormatCount(n int64) string {
	digits := message.NewPrinter(language.English).Sprint(n)
	if n > mostCounted {
		return "about " + digits
	}
	return digits
}

// FormatDue is the jobs of a kind that are due.
func FormatDue(k KindStatus) string {
	switch {
	case !k.DueAtLeast || k.Due > mostCounted:
		return FormatCount(k.Due)
	case k.Due == 0:
		return "not known"
	}
	return "at least " + FormatCount(k.Due)
}
