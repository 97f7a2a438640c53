package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/presstime/presstime/pkg/news"
)

func (c *console) changeRelease(v *visit) (err error) {
	id, _ := v.id()
	ctx, actor, step, desk := v.r.Context(), v.User.Name, v.Typed("step"), c.desk.IfMatch(v.Typed("version"))
	switch step {
	case "move":
		var at news.Optional[*string]
		if at, err = v.changedTime("time", v.typedTime("time"), v.Typed("shown"), "use Release now"); err == nil {
			err = desk.ChangeRelease(ctx, actor, id, news.Plan{At: at.Value})
		}
	case "release":
		err = desk.ChangeRelease(ctx, actor, id, news.Plan{At: new("now")})
	case "rename":
		err = desk.ChangeRelease(ctx, actor, id, news.Plan{Name: new(v.Typed("name"))})
	case "join":
		err = desk.AddToRelease(ctx, actor, id, v.typedIDs("publish"), v.typedIDs("takeDown"))
	case "leave":
		err = desk.RemoveFromRelease(ctx, actor, id, v.typedIDs("news"))
	case "cancel":
		err = c.desk.CancelRelease(ctx, actor, id) // which no change should hold up
	default:
		err = &news.InvalidError{Field: "step", Problem: "is unknown"}
	}
	switch {
	case err == nil:
		return v.finish(step)
	case c.isRefusal(v, err) && v.status != http.StatusNotFound:
		current, err := c.desk.Release(ctx, id)
		if err != nil {
			return err
		}
		if v.status != http.StatusUnprocessableEntity && v.isAlreadySo(current) {
			return v.finish(step)
		}
		if v.status == http.StatusPreconditionFailed {
			v.Error = "Someone has moved this release or changed its articles, so nothing was done. This is how it is now."
		}
		return c.showRelease(v, current)
	}
	return err
}

// isAlreadySo is true of the second half of a double click: the release is as the form asks.
func (v *visit) isAlreadySo(r news.Release) bool {
	actions := map[news.ID]string{}
	for _, m := range r.Members {
		actions[m.ID] = m.Action
	}
	allHave := func(field, action string) bool {
		return !slices.ContainsFunc(v.typedIDs(field), func(typed string) bool {
			member, err := news.ParseID(field, typed)
			return err != nil || actions[member] != action
		})
	}
	switch v.Typed("step") {
	case "move":
		return r.State == "open" && v.Field(&r.At) == v.typedTime("time") && v.typedTime("time") != v.Typed("shown")
	case "release": // the first click may have committed after this request read the clock
		return r.State != "cancelled" && r.At.Sub(v.Now) < time.Second
	case "join":
		return r.State == "open" && allHave("publish", "publish") && allHave("takeDown", "takeDown")
	case "leave":
		return r.State == "open" && allHave("news", "")
	case "cancel":
		return r.State == "cancelled"
	}
	return false
}
