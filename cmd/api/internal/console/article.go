package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/presstime/presstime/cmd/api/internal/newsroom"
	"github.com/presstime/presstime/cmd/api/internal/ops"
	"github.com/presstime/presstime/pkg/news"
)

type articlePage struct {
	news.News

	Verdict    verdict
	Troubles   []ops.Work // of its publish and its takedown
	Deliveries []ops.Work
	Timeline   []news.Entry // newest first
	Ahead      bool         // its publish time is still to come

	Seen     snapshot
	Since    []change // that kept a step from being taken
	Pending  []change // from the published version
	Links    []newsroom.Link
	Releases []newsroom.Release // that it could join
}

// id is that of the news or release in the address.
func (v *visit) id() (news.ID, error) {
	id, err := news.ParseID("id", v.r.PathValue("id"))
	if err != nil {
		return 0, news.ErrNotFound
	}
	return id, nil
}

func (c *console) news(v *visit) (news.News, error) {
	id, err := v.id()
	if err != nil {
		return news.News{}, err
	}
	return c.desk.Get(v.r.Context(), id)
}

func (c *console) article(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	ctx := v.r.Context()
	// The work is read first: a publish between the two reads then shows as published.
	work, err := c.board.WorkOf(ctx, id)
	if err != nil {
		return err
	}
	var page articlePage
	if page.News, err = c.desk.Get(ctx, id); err != nil {
		return err
	}
	if page.Timeline, err = c.desk.Timeline(ctx, id); err != nil {
		return err
	}
	slices.Reverse(page.Timeline)
	var publish *ops.Work
	for _, w := range work {
		if w.Kind == "publish" {
			publish = &w
		}
		if w.Event != "" {
			page.Deliveries = append(page.Deliveries, w)
		} else if w.Troubled() {
			page.Troubles = append(page.Troubles, w)
		}
	}
	page.Verdict = judgeArticle(v, page.News, publish)
	page.Ahead, page.Seen = v.isAhead(page.News), v.snapshot(page.News)
	if v.status == http.StatusPreconditionFailed {
		page.Since = v.seen().changesTo(page.Seen)
	}
	if err := c.readExtras(v, &page); err != nil {
		return err
	}
	show(v, "article", headline(page.Title), page)
	return nil
}

func (c *console) readExtras(v *visit, page *articlePage) (err error) {
	ctx := v.r.Context()
	if page.ArticleID != nil && page.Status != news.Published {
		published, exists, err := c.room.Published(ctx, page.ID)
		if err != nil {
			return err
		} else if exists {
			page.Pending = wording(published).changesTo(wordingOf(page.News))
		}
	}
	if !v.CanEdit() {
		return nil
	}
	if page.Links, err = c.room.Links(ctx, page.ID); err != nil {
		return err
	}
	page.Releases, err = c.room.NextReleases(ctx, 100)
	return err
}

// takeStep answers a refusal with the article as it now is, and with what was typed.
func (c *console) takeStep(v *visit) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	if err = c.step(v, id); err == nil {
		return v.finish(v.Typed("step"))
	}
	if c.isRefusal(v, err) {
		return c.article(v)
	}
	return err
}

func (c *console) step(v *visit, id news.ID) (err error) {
	ctx, actor, typed, desk := v.r.Context(), v.User.Name, v.Typed("time"), c.desk.IfMatch(v.Typed("version"))
	var sameTakedown news.Optional[*string]
	keepDate := news.Some(v.Typed("redate") == "")
	switch v.Typed("step") {
	case "submit":
		_, err = desk.Submit(ctx, actor, id)
	case "approve":
		_, err = desk.Approve(ctx, actor, id, false)
	case "reject":
		_, err = desk.Reject(ctx, actor, id, v.Typed("reason"))
	case "reschedule":
		if err = v.requireFuture("publishTime", typed, "use Publish now"); err == nil {
			_, err = desk.Retime(ctx, actor, id, typed, sameTakedown, keepDate)
		}
	case "now":
		_, err = desk.Retime(ctx, actor, id, "now", sameTakedown, keepDate)
	case "takedown":
		if err = v.requireFuture("takedownTime", typed, "use Take down"); err == nil {
			_, err = desk.Edit(ctx, actor, id, news.Fields{TakedownTime: news.Some(&typed)})
		}
	case "stay":
		_, err = desk.Edit(ctx, actor, id, news.Fields{TakedownTime: news.Some[*string](nil)})
	case "down":
		_, err = desk.Down(ctx, actor, id)
	case "up":
		_, err = desk.Up(ctx, actor, id)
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

func (c *console) shareOrJoin(v *visit, id news.ID) error {
	ctx, actor, ids := v.r.Context(), v.User.Name, []string{id.String()}
	if v.Typed("step") == "share" {
		life, _ := time.ParseDuration(v.Typed("life")) // 0 is refused
		_, err := c.room.Share(ctx, actor, id, life)
		return err
	}
	release, err := news.ParseID("release", v.Typed("release"))
	switch {
	case err != nil:
		return err
	case v.Typed("list") == "takeDown":
		return c.room.AddToRelease(ctx, actor, release, nil, ids)
	}
	return c.room.AddToRelease(ctx, actor, release, ids, nil)
}

// requireFuture keeps a slip in a date from acting at once.
func (v *visit) requireFuture(field, typed, otherwise string) error {
	t, err := news.ParseTime(field, typed, v.Zone)
	if err == nil && !t.After(v.Now) {
		return &news.InvalidError{Field: field, Problem: "has already passed (" + v.When(t) + "); choose a later one, or " + otherwise}
	}
	return err
}
