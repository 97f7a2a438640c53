package console

import (
	"fmt"
	"strings"

	"github.com/presstime/presstime/cmd/api/internal/ops"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/news"
)

// behindAfter is the seconds of waiting at which a kind is behind, as in sql/dashboard.sql.
const behindAfter = 5

// verdict is an answer in a few words, and the reason for it.
type verdict struct {
	Tone       string // good, wait, warn, bad or plain: a class in the style sheet
	Words, Why string
}

// judgeKind gives a row of the dashboard its badge.
func judgeKind(k jobs.Kind) verdict {
	switch {
	case k.Paused:
		return verdict{Tone: "warn", Words: "Paused"}
	case k.Unattended:
		return verdict{Tone: "bad", Words: "No poller"}
	case k.OldestOverdueSeconds > behindAfter:
		return verdict{Tone: "bad", Words: "Behind"}
	case k.Failed > 0:
		return verdict{Tone: "warn", Words: "Failed jobs"}
	case k.LastError != nil:
		return verdict{Tone: "warn", Words: "Errors"}
	case k.Missed > 0:
		return verdict{Tone: "warn", Words: "Missed"}
	case k.Running > 0:
		return verdict{Tone: "wait", Words: "Running"}
	}
	return verdict{Tone: "good", Words: "On time"}
}

// judgeAll answers "is everything on time?".
func judgeAll(status jobs.Status) verdict {
	var due, troubled, done, missed int64
	var paused, unattended, failing []string
	var latest jobs.Kind
	for _, k := range status.Kinds {
		due, troubled, done = due+k.Due, troubled+k.Retrying+k.Failed, done+k.DoneLastHour
		missed += k.Missed
		switch {
		case k.Paused:
			paused = append(paused, k.Kind)
		case k.Unattended:
			unattended = append(unattended, k.Kind)
		case k.OldestOverdueSeconds > latest.OldestOverdueSeconds:
			latest = k
		}
		if k.LastError != nil && k.Retrying+k.Failed+k.Running == 0 && !k.Unattended {
			failing = append(failing, k.Kind)
		}
	}
	switch {
	case !status.AtWork():
		return verdict{"alarm", "No poller is at work",
			"No job is done until one is started. " + plural(due, "job is", "jobs are") + " due."}
	case len(unattended) > 0:
		return verdict{"bad", "Some work has no poller", "No poller at work has " + strings.Join(unattended, ", ") + " in its configuration."}
	case latest.OldestOverdueSeconds > behindAfter:
		return verdict{"bad", "Running " + span(latest.OldestOverdueSeconds) + " behind",
			fmt.Sprintf("%s has %s waiting.", latest.Kind, plural(latest.Due+latest.Retrying, "job", "jobs"))}
	case len(failing) > 0:
		return verdict{"bad", "The poller reports errors", "Its work on " + strings.Join(failing, ", ") + " is stopped or at risk."}
	case missed > 0:
		return verdict{"bad", plural(missed, "article has missed its time", "articles have missed their time"),
			"The time came while the article was in review. Approve it, reject it or give it another time."}
	case len(paused) > 0:
		return verdict{"warn", "Some work is paused", "Jobs of " + strings.Join(paused, ", ") + " wait until an operator resumes them."}
	case troubled > 0:
		return verdict{"warn", plural(troubled, "job needs", "jobs need") + " attention", "Everything else is on time."}
	}
	return verdict{"good", "Everything is on time", plural(done, "job", "jobs") + " done in the last hour, and nothing is overdue."}
}

// standingOf gives an article in a list its badge.
func standingOf(n news.News) verdict {
	switch {
	case n.Status == news.Published && n.Live:
		return verdict{Tone: "good", Words: "Live"}
	case n.Status == news.Published:
		return verdict{Tone: "plain", Words: "Down"}
	case n.Status.Queued() && len(n.Warnings) > 0:
		return verdict{Tone: "bad", Words: "Cannot publish"}
	case n.Missed:
		return verdict{Tone: "bad", Words: "Missed its time"}
	case n.Status.Queued() && n.Held():
		return verdict{Tone: "wait", Words: "In a release"}
	case n.Status.Queued():
		return verdict{Tone: "wait", Words: "Approved"}
	case n.Allows(news.Approve):
		return verdict{Tone: "warn", Words: "In review"}
	}
	return verdict{Tone: "plain", Words: strings.TrimSuffix(sentence(n.StatusName), ".")}
}

// judgeArticle answers "why is this not live?". publish is its job, if it is queued.
func judgeArticle(v *visit, n news.News, publish *ops.Work) verdict {
	answer := judgeVersion(v, n, publish)
	switch {
	case n.Status == news.Published:
	case n.Live:
		answer.Why += " Meanwhile, readers keep the version that was published before."
	case n.Down:
		answer.Why += " It has also been taken down: once it is published, it must be put back up."
	}
	return answer
}

func judgeVersion(v *visit, n news.News, publish *ops.Work) verdict {
	switch {
	case n.Status == news.Published && n.Live:
		return verdict{"good", "Live", "Readers can see this article."}
	case n.Status == news.Published && n.Down:
		return verdict{"plain", "Taken down", "Readers cannot see it until it is put back up."}
	case n.Status == news.Published:
		return verdict{"warn", "Published, but hidden", "Another application has deleted, hidden or postdated its row of ap_article."}
	case n.Status == news.Draft:
		return verdict{"plain", "Still a draft", "It has not been submitted for review."}
	case n.Status == news.Rejected:
		return verdict{"plain", "Rejected", "It has to be submitted again."}
	case n.Held() && n.Allows(news.Approve):
		return verdict{"warn", "Waiting for review", "Its whole release, due " + v.When(n.Release.At) + ", waits until it is approved."}
	case n.Held() && n.Status.Queued() && len(n.Warnings) > 0:
		return verdict{"bad", "It will stop its release", "That is due " + v.When(n.Release.At) + "."}
	case n.Held() && n.Status.Queued():
		return verdict{"wait", "Waiting for its release", "That is due " + v.When(n.Release.At) + ", and its page says whether it is ready."}
	case n.Missed && n.PublishTime != nil:
		return verdict{"bad", "It missed its time", "It was still in review " + v.When(*n.PublishTime) + ". It goes out as soon as it is approved, unless it is given another time."}
	case n.Allows(news.Approve) && n.PublishTime != nil && n.PublishTime.After(v.Now):
		return verdict{"warn", "Waiting for review", "Once it is approved, it goes out " + v.When(*n.PublishTime) + "."}
	case n.Allows(news.Approve):
		return verdict{"warn", "Waiting for review", "It goes out as soon as it is approved."}
	case !n.Status.Queued():
		return verdict{"plain", "Not queued", fmt.Sprintf("Its status is %d, and only 4 and 8 are published.", n.Status)}
	case publish == nil: // it was approved while the page was being read
		return verdict{"wait", "Approved", "It has just joined the queue."}
	}
	return judgeQueued(v, n, *publish)
}

func judgeQueued(v *visit, n news.News, job ops.Work) verdict {
	var obstacle string
	switch {
	case !v.AtWork:
		obstacle = "no poller is at work"
	case v.IsPaused("publish"):
		obstacle = "publishing is paused"
	}
	switch {
	case job.State == "failed":
		return verdict{"bad", "Publishing failed", "It is parked after " + plural(job.Attempts, "attempt", "attempts") + ". Fix the cause, then retry it."}
	case job.State == "retrying":
		return verdict{"bad", "Publishing is being retried", plural(job.Attempts, "attempt has", "attempts have") + " failed; the next is due " + v.Relative(*job.NextAttemptAt) + "."}
	case job.State == "due" && obstacle != "":
		return verdict{"bad", "Due, but held up", "It is approved and its time has come, but " + obstacle + "."}
	case job.State == "due":
		return verdict{"wait", "Going out now", "It is approved, and its time has come."}
	}
	scheduled := verdict{"wait", "Scheduled", fmt.Sprintf("It goes out %s (%s).", v.When(*job.DueAt), v.Relative(*job.DueAt))}
	if obstacle != "" {
		scheduled.Tone, scheduled.Why = "warn", scheduled.Why+" At present, though, "+obstacle+"."
	}
	if len(n.Warnings) > 0 {
		scheduled.Tone, scheduled.Words = "bad", "Scheduled, but it will fail"
	}
	return scheduled
}
