package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/presstime/presstime/cmd/api/internal/newsroom"
	"github.com/presstime/presstime/cmd/api/internal/ops"
	"github.com/presstime/presstime/pkg/keyset"
	"github.com/presstime/presstime/pkg/news"
)

const membersAPage = 200

type releasesPage struct {
	keyset.Page[newsroom.Release]

	Candidates []news.News // to tick for a new one
}

type releasePage struct {
	newsroom.Release

	Verdict  verdict
	Time     string // as its form has it
	Unlisted int
	Badges   map[news.ID]verdict // once it is out, where each member stands now
}

// typedIDs are those that were ticked or pasted, with spaces or commas between them.
func (v *visit) typedIDs(field string) []string {
	return strings.FieldsFunc(norm.NFKC.String(strings.Join(v.r.PostForm[field], " ")), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(",;、", r)
	})
}

// Ticked reports whether a form that was refused had a news ticked.
func (v *visit) Ticked(id news.ID) bool { return slices.Contains(v.r.PostForm["ticked"], id.String()) }

func (c *console) releases(v *visit) (err error) {
	ctx := v.r.Context()
	var page releasesPage
	if page.Page, err = c.room.Releases(ctx, newsroom.ReleaseFilter{}, keyset.Request{Limit: 30, Cursor: v.Typed("cursor")}); err != nil {
		return err
	}
	if v.CanEdit() {
		unpublished, err := c.desk.List(ctx, news.Filter{Statuses: []int{0, 1, 3, 4, 8}}, keyset.Request{Limit: 50})
		if err != nil {
			return err
		}
		page.Candidates = slices.DeleteFunc(unpublished.Items, func(n news.News) bool { return n.Release != nil && !v.Ticked(n.ID) })
	}
	show(v, "releases", "Releases", page)
	return nil
}

func (c *console) createRelease(v *visit) error {
	plan := newsroom.Plan{
		Name: new(v.Typed("name")), At: new(v.Typed("time")),
		Publish: append(v.typedIDs("ticked"), v.typedIDs("publish")...), TakeDown: v.typedIDs("takeDown"),
	}
	var id news.ID
	err := v.requireFuture("time", *plan.At, "create it and then release it now")
	if err == nil {
		id, err = c.room.CreateRelease(v.r.Context(), v.User.Name, plan)
	}
	switch {
	case err == nil:
		return v.goTo("/releases/"+id.String(), "created")
	case c.isRefusal(v, err):
		return c.releases(v)
	}
	return err
}

func (c *console) release(v *visit) (err error) {
	var page releasePage
	id, _ := v.id() // no release has the id 0
	if page.Release, err = c.room.Release(v.r.Context(), id); err != nil {
		return err
	}
	if v.Typed("all") == "" {
		page.Unlisted = max(len(page.Members)-membersAPage, 0)
		page.Members = page.Members[:len(page.Members)-page.Unlisted]
	}
	page.Verdict, page.Time = v.JudgeRelease(page.Release), v.Field(&page.At)
	if page.State == "published" {
		if err := c.followMembers(v, &page); err != nil {
			return err
		}
	}
	show(v, "release", page.Name, page)
	return nil
}

func (c *console) followMembers(v *visit, page *releasePage) error {
	var ids []news.ID
	for _, m := range page.Members {
		ids = append(ids, m.ID)
	}
	standings, err := c.standings(v, ids)
	page.Badges = map[news.ID]verdict{}
	for id, s := range standings {
		if page.Badges[id] = v.Judge(s).Badge; s.State == ops.StillPublic || s.State == ops.PartlyLive {
			page.Verdict.Tone, page.Verdict.Words = "warn", "Released, but not everywhere yet"
		}
	}
	return err
}

func (c *console) changeRelease(v *visit) (err error) {
	id, _ := v.id()
	ctx, actor, step, room := v.r.Context(), v.User.Name, v.Typed("step"), c.room.IfMatch(v.Typed("version"))
	switch step {
	case "move":
		var at news.Optional[*string]
		if at, err = v.changedTime("time", v.typedTime("time"), v.Typed("shown"), "use Release now"); err == nil {
			err = room.ChangeRelease(ctx, actor, id, newsroom.Plan{At: at.Value})
		}
	case "release":
		err = room.ChangeRelease(ctx, actor, id, newsroom.Plan{At: new("now")})
	case "rename":
		err = room.ChangeRelease(ctx, actor, id, newsroom.Plan{Name: new(v.Typed("name"))})
	case "join":
		err = room.AddToRelease(ctx, actor, id, v.typedIDs("publish"), v.typedIDs("takeDown"))
	case "leave":
		err = room.RemoveFromRelease(ctx, actor, id, v.typedIDs("news"))
	case "cancel":
		err = c.room.CancelRelease(ctx, actor, id) // which no change should hold up
	default:
		err = &news.InvalidError{Field: "step", Problem: "is unknown"}
	}
	switch {
	case err == nil:
		return v.finish(step)
	case c.isRefusal(v, err) && v.status != http.StatusNotFound:
		if v.status == http.StatusPreconditionFailed {
			v.Error = "Someone has moved this release or changed its articles, so nothing was done. This is how it is now."
		}
		return c.release(v)
	}
	return err
}

// JudgeRelease answers "will it go out?".
func (v *visit) JudgeRelease(r newsroom.Release) verdict {
	stoppers := plural(r.Problems, "article", "articles")
	var obstacle string
	switch {
	case !v.AtWork:
		obstacle = "no poller is at work"
	case v.IsPaused("release"):
		obstacle = "releases are paused"
	case v.Holds("release"):
		obstacle = "the poller cannot do releases, as Problems shows"
	}
	switch due := !r.At.After(v.Now); {
	case r.State == "published":
		return verdict{"good", "Released", "It went out " + v.When(*r.ClosedTime) + ", in one commit. Pages and search follow article by article."}
	case r.State == "cancelled":
		return verdict{"plain", "Cancelled", "Nothing of it went out. What was approved for it needs approving again."}
	case r.Parked:
		return verdict{"bad", "Failed", "Nothing of it went out. It is tried again when it or one of its articles is changed, or an operator retries it."}
	case due && r.Problems > 0:
		return verdict{"bad", "Blocked", fmt.Sprintf("It was due %s. All of it waits until %s can go out.", v.When(r.At), stoppers)}
	case due && obstacle != "":
		return verdict{"bad", "Due, but held up", "Its time has come, but " + obstacle + "."}
	case r.LastError != nil || v.Now.Sub(r.At).Seconds() > behindAfter:
		return verdict{"bad", "Delayed", "Nothing of it has gone out yet. It is late, and the poller goes on trying."}
	case due:
		return verdict{"wait", "Going out now", "Its time has come."}
	case r.Problems > 0:
		return verdict{"bad", "Not ready", fmt.Sprintf("It is due %s (%s), and %s would stop all of it.", v.When(r.At), v.Relative(r.At), stoppers)}
	}
	ready := verdict{"wait", "Ready", fmt.Sprintf("It goes out %s (%s).", v.When(r.At), v.Relative(r.At))}
	if v.IsPaused("publish") {
		obstacle = cmp.Or(obstacle, "publishing is paused")
	}
	if obstacle != "" {
		ready.Tone, ready.Why = "warn", ready.Why+" At present, though, "+obstacle+"."
	}
	return ready
}
