package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
)

// behindAfter is the seconds of lateness that the chart marks, as presstime.dashboard does.
const behindAfter = 5

// verdict is an answer in a few words, and the reason for it.
type verdict struct {
	Tone       string // good, wait, warn, bad, alarm or plain: a class in the style sheet
	Words, Why string
}

// condition puts one of presstime.dashboard.conditions into words. The view decides which a kind has.
type condition struct {
	name, tone, badge string
	headline          func(kinds []ops.KindStatus) string // of those that have it
	detail            func(ops.KindStatus) string
}

func sum(kinds []ops.KindStatus, of func(ops.KindStatus) int64) (total int64) {
	for _, k := range kinds {
		total += of(k)
	}
	return total
}

func fixed(words string) func([]ops.KindStatus) string {
	return func([]ops.KindStatus) string { return words }
}

// conditions are in order, the worst first.
var conditions = []condition{
	{"no poller", "bad", "No poller", fixed("Some work has no poller"),
		func(k ops.KindStatus) string {
			if k.DiffersOn != nil {
				return "No poller at work has the definition in force."
			}
			return "No poller at work has it in its configuration."
		}},
	{"failing", "bad", "Failing", func(kinds []ops.KindStatus) string {
		if len(kinds) == 1 {
			return string(kinds[0].Kind) + " is failing"
		}
		return fmt.Sprintf("%d kinds of work are failing", len(kinds))
	}, func(ops.KindStatus) string {
		return "Its work is stopped or at risk, for a cause that is no one job's."
	}},
	{"behind", "bad", "Behind", func(kinds []ops.KindStatus) string {
		latest := slices.MaxFunc(kinds, func(a, b ops.KindStatus) int { return cmp.Compare(a.OldestOverdueSeconds, b.OldestOverdueSeconds) })
		return "Running " + span(latest.OldestOverdueSeconds) + " behind"
	}, func(k ops.KindStatus) string {
		return "Its oldest job has waited " + span(k.OldestOverdueSeconds) + "."
	}},
	{"missed", "bad", "Missed", func(kinds []ops.KindStatus) string {
		return plural(kinds[0].Missed, "article has missed its time", "articles have missed their time")
	}, func(k ops.KindStatus) string {
		return "The time of " + plural(k.Missed, "article", "articles") + " came during review."
	}},
	{"paused", "warn", "Paused", fixed("Some work is paused"),
		func(k ops.KindStatus) string {
			if k.PauseReason != nil {
				return sentence(*k.PauseReason)
			}
			return "It is paused until an operator resumes it."
		}},
	{"differs", "warn", "Differs", fixed("Pollers have different configurations"), func(k ops.KindStatus) string {
		return "The file of " + *k.DiffersOn + " differs from the definition in force, so that poller does not work on it."
	}},
	{"parked", "warn", "Failed jobs", func(kinds []ops.KindStatus) string {
		return plural(sum(kinds, func(k ops.KindStatus) int64 { return k.Failed }), "job needs", "jobs need") + " attention"
	}, func(k ops.KindStatus) string {
		return plural(k.Failed, "job has failed, and waits", "jobs have failed, and wait") + " for an edit or a retry."
	}},
	{"retrying", "warn", "Retrying", func(kinds []ops.KindStatus) string {
		return plural(sum(kinds, func(k ops.KindStatus) int64 { return k.Retrying }), "job is", "jobs are") + " being retried"
	}, func(k ops.KindStatus) string { return plural(k.Retrying, "job is", "jobs are") + " being retried." }},
	{"paced", "wait", "Paced", fixed("Some work is held to its pace"), func(k ops.KindStatus) string { return sentence(*k.PaceReason) }},
}

func (c condition) holds(k ops.KindStatus) bool {
	return slices.Contains(strings.Split(k.Conditions, ", "), c.name)
}

type kindRow struct {
	ops.KindStatus

	Name    engine.Kind
	Badges  []verdict // one for each condition
	Verdict verdict   // all of them
	DueText string
}

func judgeKind(k ops.KindStatus) kindRow {
	row := kindRow{KindStatus: k, Name: k.Kind, DueText: ops.FormatDue(k)}
	var words, why []string
	for _, c := range conditions {
		if c.holds(k) {
			row.Badges = append(row.Badges, verdict{Tone: c.tone, Words: c.badge})
			words, why = append(words, c.badge), append(why, c.detail(k))
		}
	}
	if k.Running > 0 {
		row.Badges = append(row.Badges, verdict{Tone: "wait", Words: "Running"})
		words, why = append(words, "Running"), append(why, "A run is under way.")
		if k.PassError != nil {
			why = append(why, "If the error is that of the run before, it stays until this one has ended well.")
		}
	}
	if len(words) == 0 {
		row.Badges, words, why = []verdict{{Tone: "good", Words: "On time"}}, []string{"On time"}, []string{"Nothing is overdue or failing."}
	}
	row.Verdict = verdict{row.Badges[0].Tone, strings.Join(words, " · "), strings.Join(why, " ")}
	return row
}

// health answers "is everything on time?".
type health struct {
	verdict

	Kinds, Unwell []kindRow
	Done          int64 // in the last hour
}

func judgeAll(status ops.Status) health {
	h := health{Done: sum(status.Kinds, func(k ops.KindStatus) int64 { return k.DoneLastHour })}
	for _, k := range status.Kinds {
		if h.Kinds = append(h.Kinds, judgeKind(k)); k.Conditions != "" {
			h.Unwell = append(h.Unwell, judgeKind(k))
		}
	}
	if !status.AtWork() {
		due := plural(sum(status.Kinds, func(k ops.KindStatus) int64 { return k.Due }), "job is", "jobs are") + " due."
		if slices.ContainsFunc(status.Kinds, func(k ops.KindStatus) bool { return k.DueAtLeast }) {
			due = "At least " + due + " Nothing is counting the rows of rules."
		}
		h.verdict = verdict{"alarm", "No poller is at work", "No job is done until one is started. " + due}
		return h
	}
	for _, c := range conditions {
		if kinds := slices.DeleteFunc(slices.Clone(status.Kinds), func(k ops.KindStatus) bool { return !c.holds(k) }); len(kinds) > 0 {
			if h.verdict = (verdict{Tone: c.tone, Words: c.headline(kinds)}); len(h.Unwell) < len(h.Kinds) {
				h.Why = "The kinds of work that are not named here are on time."
			}
			return h
		}
	}
	h.verdict = verdict{"good", "Everything is on time", plural(h.Done, "job", "jobs") + " done in the last hour, and nothing is overdue."}
	return h
}
