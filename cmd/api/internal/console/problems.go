package console

import (
	"slices"

	"github.com/presstime/presstime/cmd/api/internal/ops"
)

type problemsPage struct {
	Troubled, Kinds []kindRow
	Missed          missedList
	Actions         []ops.Action
}

func (c *console) problems(v *visit) error {
	ctx := v.r.Context()
	status, err := c.board.Status(ctx)
	if err != nil {
		return err
	}
	page := problemsPage{Kinds: kindRows(status)}
	page.Troubled = slices.DeleteFunc(slices.Clone(page.Kinds), func(k kindRow) bool { return k.Retrying+k.Failed == 0 && k.LastError == nil })
	if len(page.Troubled) > 0 {
		causes, err := c.board.Causes(ctx)
		if err != nil {
			return err
		}
		for i, kind := range page.Troubled {
			page.Troubled[i].Causes = slices.DeleteFunc(slices.Clone(causes), func(c ops.Cause) bool { return c.Kind != kind.Name })
		}
	}
	if page.Missed, err = c.missed(v); err != nil {
		return err
	}
	if page.Actions, err = c.board.LatestActions(ctx); err != nil {
		return err
	}
	show(v, "problems", "Problems", page)
	return nil
}

// missedList is the latest news whose time came while it was in review.
type missedList struct {
	Events []ops.Event
	More   bool
}

func (c *console) missed(v *visit) (missedList, error) {
	const most = 50
	events, err := c.board.Missed(v.r.Context(), most+1)
	return missedList{events[:min(len(events), most)], len(events) > most}, err
}

// OwnError is why the kind's passes fail, if that is not the error of one of its jobs.
func (k kindRow) OwnError() string {
	if k.LastError == nil || slices.ContainsFunc(k.Causes, func(c ops.Cause) bool { return c.Error == *k.LastError }) {
		return ""
	}
	return *k.LastError
}

func (c *console) operate(v *visit) (err error) {
	ctx, actor, kind, action := v.r.Context(), v.User.Name, v.Typed("kind"), v.r.PathValue("action")
	retried := int64(-1)
	switch {
	case action == "pause" || action == "resume":
		err = c.board.SetPaused(ctx, actor, kind, action == "pause")
	case action == "trigger":
		_, err = c.board.Trigger(ctx, actor, kind)
	case action == "retry" && v.Typed("cause") != "":
		retried, err = c.board.RetryCause(ctx, actor, kind, v.Typed("cause"))
	case action == "retry":
		retried, err = c.board.Retry(ctx, actor, kind, v.r.PostForm["key"]...)
	default:
		return c.notFound(v)
	}
	if err != nil {
		return err
	}
	if retried == 0 {
		action = "nothing"
	}
	return v.finish(action)
}
