package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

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
	case (step == "stay" || step == "takedown") && after.Down && !v.seen().Down && v.status != http.StatusUnprocessableEntity:
		v.Error = "Too late: it has already been taken down, and stays down until you press Put back up."
		v.status = http.StatusConflict
	case err == nil && step == "again":
		held, _ := c.heldBy(v, "publish") // the step is taken, whatever holds it
		return v.finish("retry" + held)
	case err == nil || c.isRepeat(v, after.ID):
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

// isRepeat is true of the second half of a double click.
func (c *console) isRepeat(v *visit, id news.ID) bool {
	step := v.Typed("step")
	if !slices.Contains([]string{"submit", "approve", "down", "up"}, step) {
		return false
	}
	timeline, _ := c.desk.Timeline(v.r.Context(), id) // without it, the refusal stands
	for _, entry := range slices.Backward(timeline) {
		if entry.Action != "publish" {
			return entry.Action == step && entry.Actor == v.User.Name && v.Now.Sub(entry.At) < doubleClick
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
		_, err = desk.Retime(ctx, actor, id, "now", news.Optional[*string]{}, news.Some(v.Typed("redate") == ""))
	case "stay":
		_, err = desk.Edit(ctx, actor, id, news.Fields{TakedownTime: news.Some[*string](nil)})
	case "down":
		_, err = desk.Down(ctx, actor, id)
	case "up":
		_, err = desk.Reinstate(ctx, actor, id)
	case "again":
		_, err = desk.TryAgain(ctx, actor, id)
	case "unshare":
		link, _ := news.ParseID("link", v.Typed("link")) // no link has the id 0
		err = c.room.Revoke(ctx, actor, id, link)
	case "share", "join":
		if _, err = desk.Edit(ctx, actor, id, news.Fields{}); err == nil { // which only compares the version
			err = c.shareOrJoin(v, id)
		}
	default:
		err = &news.InvalidError{Field: "step", Problem: "is unknown"}
	}
	return err
}

// setTimes stores the times that were typed into the article's form, whichever of its buttons was pressed.
// One that was left alone stays as it is stored. It returns the desk for a further step on the same version.
func (c *console) setTimes(v *visit, desk *news.Desk, n news.News) (*news.Desk, error) {
	step, shown := v.Typed("step"), v.snapshot(n).sheet
	if v.Typed("seen") != "" {
		shown = v.seen().sheet
	}
	publish, takedown := v.typedTime("time"), v.typedTime("takedownTime")
	if step == "takedown" && !v.r.PostForm.Has("takedownTime") {
		publish, takedown = "", publish
	}
	if step == "reschedule" && publish == "" || step == "takedown" && takedown == "" {
		return nil, &news.InvalidError{Field: "time", Problem: "must be filled in"}
	}
	var fields news.Fields
	var publishErr, takedownErr, err error
	fields.PublishTime, publishErr = v.changedTime("publishTime", cmp.Or(publish, shown.PublishTime), shown.PublishTime, "use Publish now")
	fields.TakedownTime, takedownErr = v.changedTime("takedownTime", cmp.Or(takedown, shown.TakedownTime), shown.TakedownTime, "use Take down")
	if redate := v.Typed("redate") != ""; fields.PublishTime.Set || publish != "" && redate != shown.Redate {
		fields.KeepDate = news.Some(!redate)
	}
	switch {
	case publishErr != nil || takedownErr != nil:
		err = cmp.Or(publishErr, takedownErr)
	case fields.PublishTime.Set:
		n, err = desk.Retime(v.r.Context(), v.User.Name, n.ID, publish, fields.TakedownTime, fields.KeepDate)
	default:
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
		_, err := c.room.Share(ctx, actor, id, life)
		return err
	}
	chosen, shownTime, _ := strings.Cut(v.Typed("release"), " ")
	release, err := news.ParseID("release", chosen)
	switch {
	case err != nil:
		return err
	case v.Typed("list") == "takeDown":
		return c.room.IfMatch(shownTime).AddToRelease(ctx, actor, release, nil, ids)
	}
	return c.room.IfMatch(shownTime).AddToRelease(ctx, actor, release, ids, nil)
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
