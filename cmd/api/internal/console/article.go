package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/presstime/presstime/cmd/api/internal/fault"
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
}

func (v *visit) newsID() (news.ID, error) {
	id, err := news.ParseID("id", v.r.PathValue("id"))
	if err != nil {
		return 0, news.ErrNotFound
	}
	return id, nil
}

func (c *console) article(v *visit) error {
	id, err := v.newsID()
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
	page.Ahead = page.PublishTime != nil && page.PublishTime.After(v.Now)
	show(v, "article", headline(page.Title), page)
	return nil
}

// fieldNames turns the API's names for fields into the labels on the page.
var fieldNames = strings.NewReplacer("publishTime", "publish time", "takedownTime", "takedown time")

// takeStep answers a refusal with the article as it now is, and with what was typed.
func (c *console) takeStep(v *visit) error {
	id, err := v.newsID()
	if err != nil {
		return err
	}
	if err = c.step(v, id); err == nil {
		return v.finish(v.Typed("step"))
	}
	f := fault.Of(v.r.Context(), c.log, err)
	v.status, v.Error = f.Status, sentence(fieldNames.Replace(f.Message))
	if f.Status < http.StatusInternalServerError {
		return c.article(v)
	}
	v.refuse(f.Status, v.Error)
	return nil
}

func (c *console) step(v *visit, id news.ID) (err error) {
	ctx, actor, typed := v.r.Context(), v.User.Name, v.Typed("time")
	var keep news.Optional[*string]
	switch v.Typed("step") {
	case "submit":
		_, err = c.desk.Submit(ctx, actor, id)
	case "approve":
		_, err = c.desk.Approve(ctx, actor, id, false)
	case "reject":
		_, err = c.desk.Reject(ctx, actor, id, v.Typed("reason"))
	case "reschedule":
		if err = v.requireFuture("publishTime", typed, "Publish now"); err == nil {
			_, err = c.desk.Reschedule(ctx, actor, id, typed, keep)
		}
	case "now":
		_, err = c.desk.Reschedule(ctx, actor, id, "now", keep)
	case "takedown":
		if err = v.requireFuture("takedownTime", typed, "Take down"); err == nil {
			_, err = c.desk.Edit(ctx, actor, id, news.Fields{TakedownTime: news.Some(&typed)})
		}
	case "stay":
		_, err = c.desk.Edit(ctx, actor, id, news.Fields{TakedownTime: news.Some[*string](nil)})
	case "down":
		_, err = c.desk.Down(ctx, actor, id)
	case "up":
		_, err = c.desk.Up(ctx, actor, id)
	default:
		err = &news.InvalidError{Field: "step", Problem: "is unknown"}
	}
	return err
}

// requireFuture keeps a slip in a date from acting at once.
func (v *visit) requireFuture(field, typed, button string) error {
	t, err := news.ParseTime(field, typed, v.Zone)
	if err == nil && !t.After(v.Now) {
		return &news.InvalidError{Field: field, Problem: "has already passed (" + v.When(t) + "); choose a later one, or use " + button}
	}
	return err
}
