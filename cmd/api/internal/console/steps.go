package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
)

// doubleClick is how soon after a step the same one by the same person is taken for the same wish.
const doubleClick = 10 * time.Second

// takeStep answers a refusal with the article as it now is, and with what was typed.
func (c *console) takeStep(v *visit) error {
	before, err := c.news(v)
	if err != nil {
		return err
	}
	step := v.Typed("step")
	err = c.step(v, before)
	if err != nil && !c.isRefusal(v, err) {
		return err
	}
	after, readErr := c.news(v)
	switch {
	case err == nil && readErr != nil:
		return v.finish(step)
	case readErr != nil:
		return readErr
	case (step == "stay" || step == "takedown" || step == "times" && v.typedTime("takedownTime") != v.seen().TakedownTime) &&
		after.Down && !v.seen().Down && v.status != http.StatusUnprocessableEntity:
		v.Error = "Too late: it has already been taken down, and stays down until you press Put back up."
		v.status = http.StatusConflict
	case err == nil && step == "again":
		held, _ := c.heldBy(v, engine.Publish) // the step is taken, whatever holds it
		return v.finish("retry" + held)
	case err == nil && after.ETag == before.ETag && slices.Contains([]string{"times", "reschedule", "takedown", "stay"}, step):
		return v.finish("same")
	case err == nil || c.isRepeat(v, after):
		return v.finish(step)
	case step == "join" && v.status == http.StatusPreconditionFailed && after.ETag == v.Typed("version"):
		v.Error = "That release has been moved, so the article was not added. The list has its new time."
	case slices.Contains([]string{"submit", "approve", "reject", "reschedule", "now", "down"}, step) && v.status != http.StatusUnprocessableEntity:
		if refusal := refuseInWords(after, news.Step(strings.Replace(step, "now", "reschedule", 1))); refusal != "" {
			v.Error = refusal
		}
	}
	return c.article(v)
}

// refuseInWords is "" if the news allows the step.
func refuseInWords(n news.News, step news.Step) string {
	switch {
	case n.Allows(step):
		return ""
	case step == news.Down:
		return "It has never been published, so there is nothing to take down."
	case step == news.Reschedule && n.Held():
		return "It goes out with its release. Move that, or take the article out of it."
	}
	now := cmp.Or(map[news.Status]string{
		news.Draft: "is a draft", news.Submitted: "is in review", news.AwaitsHuman: "is in review", news.Rejected: "has been rejected",
		news.Approved: "has been approved", news.AutoApproved: "has been approved", news.Published: "has been published",
	}[n.Status], "has a status of your application's own")
	refusal := "It " + now + ", so it cannot be " + strings.ToLower(deed(string(step))) + " now."
	if step == news.Reject && n.Live {
		refusal += " Take down withdraws it."
	}
	return refusal
}

// isRepeat is true of the second half of a double click: the same person has just brought about all that the form asks for.
func (c *console) isRepeat(v *visit, n news.News) bool {
	step, seen := v.Typed("step"), v.seen()
	stored := func(field, shown string, t *time.Time) bool {
		return !v.r.PostForm.Has(field) || v.typedTime(field) == shown || v.typedTime(field) == v.Field(t)
	}
	actions, holds := []string{step}, stored("time", seen.PublishTime, n.PublishTime) && stored("takedownTime", seen.TakedownTime, n.TakedownTime)
	switch step {
	case "down", "up":
		holds = true
	case "reject":
		holds = n.Reason == v.Typed("reason")
	case "now":
		actions, holds = []string{"reschedule"}, !v.isAhead(n)
	case "times", "reschedule", "takedown":
		actions = []string{"reschedule", "plan-takedown", "move-takedown", "cancel-takedown"}
	case "stay":
		actions, holds = []string{"cancel-takedown"}, true
	case "join":
		actions, holds = []string{"join-release"}, n.Release != nil && strings.HasPrefix(v.Typed("release"), n.Release.ID.String()+" ")
	}
	if !holds || v.status == http.StatusUnprocessableEntity {
		return false
	}
	timeline, _ := c.desk.Timeline(v.r.Context(), n.ID) // without it, the refusal stands
	for _, entry := range slices.Backward(timeline) {
		if entry.Action != "publish" {
			return slices.Contains(actions, entry.Action) && entry.Actor == v.User.Name && v.Now.Sub(entry.At) < doubleClick
		}
	}
	return false
}

func (c *console) step(v *visit, n news.News) (err error) {
	ctx, actor, id, desk := v.r.Context(), v.User.Name, n.ID, c.desk.IfMatch(v.Typed("version"))
	switch step := v.Typed("step"); step {
	case "submit", "approve", "times", "reschedule", "takedown":
		if desk, err = c.setTimes(v, desk, n); err == nil && step == "submit" {
			_, err = desk.Submit(ctx, actor, id)
		} else if err == nil && step == "approve" {
			_, err = desk.ApproveForNow(ctx, actor, id)
		}
	case "reject":
		_, err = desk.Reject(ctx, actor, id, v.Typed("reason"))
	case "now":
		var takedown news.Optional[*string]
		if takedown, err = v.typedTakedown(n); err == nil {
			_, err = desk.Reschedule(ctx, actor, id, "now", takedown, news.Some(v.Typed("redateNow") == ""))
		}
	case "stay":
		_, err = desk.Edit(ctx, actor, id, news.Fields{TakedownTime: news.Some[*string](nil)})
	case "down":
		_, err = desk.Down(ctx, actor, id, "")
	case "up":
		_, err = desk.Reinstate(ctx, actor, id)
	case "again":
		_, err = desk.TryAgain(ctx, actor, id)
	case "unshare":
		link, _ := news.ParseID("link", v.Typed("link")) // no link has the id 0
		err = c.desk.Revoke(ctx, actor, id, link)
	case "share", "join":
		var fields news.Fields // with none, the edit only compares the version
		if fields.TakedownTime, err = v.typedTakedown(n); err == nil {
			_, err = desk.Edit(ctx, actor, id, fields)
		}
		if err == nil {
			err = c.shareOrJoin(v, id)
		}
	default:
		err = &news.InvalidError{Field: "step", Problem: "is unknown"}
	}
	return err
}

// shown is what the form's fields held before anything was typed.
func (v *visit) shown(n news.News) sheet {
	if v.Typed("seen") != "" {
		return v.seen().sheet
	}
	return v.snapshot(n).sheet
}

// typedTakedown is a change to the takedown time. Emptying the field cancels it.
func (v *visit) typedTakedown(n news.News) (news.Optional[*string], error) {
	field := "takedownTime"
	if v.Typed("step") == "takedown" && !v.r.PostForm.Has(field) {
		field = "time"
	}
	if !v.r.PostForm.Has(field) {
		return news.Optional[*string]{}, nil
	}
	return v.changedTime("takedownTime", v.typedTime(field), v.shown(n).TakedownTime, "use Take down")
}

// setTimes stores the times that were typed into the article's form, whichever of its buttons was pressed.
// One that was left alone stays as it is stored. It returns the desk for a further step on the same version.
func (c *console) setTimes(v *visit, desk *news.Desk, n news.News) (_ *news.Desk, err error) {
	var fields news.Fields
	if fields.TakedownTime, err = v.typedTakedown(n); err != nil {
		return nil, err
	}
	shown, publish, redate := v.shown(n), v.typedTime("time"), v.Typed("redate") != ""
	if v.r.PostForm.Has("time") && (v.Typed("step") != "takedown" || v.r.PostForm.Has("takedownTime")) {
		if publish == "" && shown.PublishTime != "" {
			return nil, &news.InvalidError{Field: "publishTime", Problem: "is empty; fill it in, or reload the page to keep it as it was"}
		}
		if fields.PublishTime, err = v.changedTime("publishTime", publish, shown.PublishTime, "use Publish now"); err != nil {
			return nil, err
		}
		if fields.PublishTime.Set || redate != shown.Redate {
			fields.KeepDate = news.Some(!redate)
		}
	}
	if fields.PublishTime.Set {
		n, err = desk.Reschedule(v.r.Context(), v.User.Name, n.ID, publish, fields.TakedownTime, fields.KeepDate)
	} else {
		fields.PublishTime.Set = fields.KeepDate.Set && redate && publish == "" // with no time, it is dated when it goes out
		n, err = desk.Edit(v.r.Context(), v.User.Name, n.ID, fields)
	}
	return c.desk.IfMatch(n.ETag), err
}

// typedTime is a field of the type datetime-local, in the form that Field gives.
func (v *visit) typedTime(field string) string {
	if typed := v.Typed(field); len(typed) == len("2006-01-02T15:04") { // browsers drop the seconds if they are 0
		return typed + ":00"
	}
	return v.Typed(field)
}

// Retyped is what a time's field is to hold: what was typed into a form that was refused, or else what is stored now.
func (v *visit) Retyped(field, stored string) string {
	if seen := v.seen(); slices.Contains([]string{"", seen.PublishTime, seen.TakedownTime}, v.typedTime(field)) || v.Error == "" {
		return stored
	}
	return v.Typed(field)
}

// changedTime leaves out a time that is as it was shown. The field could not say which of two that look alike it is.
func (v *visit) changedTime(field, typed, shown, otherwise string) (news.Optional[*string], error) {
	if typed == shown || typed == "" {
		return news.Optional[*string]{Set: typed != shown}, nil
	}
	return news.Some(&typed), v.requireFuture(field, typed, otherwise)
}

func (c *console) shareOrJoin(v *visit, id news.ID) error {
	ctx, actor, ids := v.r.Context(), v.User.Name, []string{id.String()}
	if v.Typed("step") == "share" {
		life, _ := time.ParseDuration(v.Typed("life")) // 0 is refused
		_, err := c.desk.Share(ctx, v.User.AsEditor(), id, life)
		return err
	}
	chosen, shownTime, _ := strings.Cut(v.Typed("release"), " ")
	release, err := news.ParseID("release", chosen)
	switch {
	case err != nil:
		return err
	case v.Typed("list") == "takeDown":
		return c.desk.IfMatch(shownTime).AddToRelease(ctx, actor, release, nil, ids)
	}
	return c.desk.IfMatch(shownTime).AddToRelease(ctx, actor, release, ids, nil)
}

// requireFuture keeps a slip in a date from acting at once.
func (v *visit) requireFuture(field, typed, otherwise string) error {
	t, err := news.ParseTime(field, typed, v.Zone)
	if refusal, ok := errors.AsType[*news.InvalidError](err); ok { // the form's field takes no offset
		refusal.Problem = strings.TrimSuffix(refusal.Problem, ", or add an offset")
	} else if !t.After(v.Now) {
		return &news.InvalidError{Field: field, Problem: "has already passed (" + v.When(t) + "); choose a later one, or " + otherwise}
	}
	return err
}
