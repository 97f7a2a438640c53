package console

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/schema"
)

// mostChoices is the longest list of authors or channels to choose from. Beyond it, the id is typed.
const mostChoices = 1000

type editorPage struct {
	news.News // zero for a new one

	Form    sheet
	Seen    snapshot // what the form began from
	Version string   // the ETag of that
	Key     string   // makes one draft of a double click
	Changes []change // that someone else has made since

	// A new article's form that has been saved before, and was reached again with Back.
	Saved      *news.News
	SavedKey   string   // which made it
	Edits      []change // from it to the form
	MayReplace bool     // it is still a draft, and no colleague has touched it

	Authors, Channels choices
	NewAuthor         struct{ Name, UserID string }
	NewChannel        string
	CanAddAuthor      bool
	LosesBlocks       bool
}

type choices struct {
	Name, Chosen string
	Options      []option
	TooMany      bool
}

type option struct{ Value, Label string }

// Known is false if no option has the value that is stored.
func (c choices) Known() bool {
	return slices.ContainsFunc(c.Options, func(o option) bool { return o.Value == c.Chosen })
}

// texts are those beside the body.
func (s *sheet) texts() []*string {
	return []*string{&s.Title, &s.Covers, &s.Labels, &s.UserID, &s.ChannelID, &s.PublishTime, &s.TakedownTime}
}

func (v *visit) typedSheet() sheet {
	return sheet{
		Title: v.Typed("title"), Body: unixLines(v.Typed("body")), Covers: unixLines(v.Typed("covers")), Labels: v.Typed("labels"),
		UserID: v.Typed("userId"), ChannelID: v.Typed("channelId"),
		PublishTime: v.typedTime("publishTime"), TakedownTime: v.typedTime("takedownTime"), Redate: v.Typed("redate") != "",
	}
}

// editor serves the form for a new or an existing news, and saves it. Any refusal comes back with all that was typed.
func (c *console) editor(v *visit) (err error) {
	page := editorPage{CanAddAuthor: c.board.Layout.Name != schema.WM}
	ctx, isNew := v.r.Context(), v.r.PathValue("id") == ""
	if !isNew {
		if page.News, err = c.news(v); err != nil {
			return err
		}
		if page.LosesBlocks, err = c.desk.HasForeignBlocks(ctx, page.News); err != nil {
			return err
		}
		page.Seen, page.Version = v.snapshot(page.News), page.ETag
	}
	page.Form, page.Key = page.Seen.sheet, rand.Text()

	if v.r.Method == http.MethodPost {
		page.Form, page.Seen, page.Version = v.typedSheet(), v.seen(), v.Typed("version")
		if err = c.addToDirectory(v, &page); err == nil && v.Typed("step") != "add" {
			if err = c.save(v, page, isNew); err == nil {
				return nil
			}
		}
		if err != nil && !c.isRefusal(v, err) {
			return err
		}
		if isNew {
			if err := c.offerSavedDraft(v, &page, err); err != nil {
				return err
			}
		} else if errors.Is(err, news.ErrChanged) {
			if page.News, err = c.news(v); err != nil {
				return err
			}
			page.catchUp(v.snapshot(page.News))
			v.Error = "Someone changed this article while you were editing it, so nothing was saved. " +
				"The form has your changes, and theirs to the fields that you left alone. Check it, and save again."
		}
	}
	if err := c.listChoices(v, &page); err != nil {
		return err
	}
	show(v, "editor", cmp.Or(page.Title, "New article"), page)
	return nil
}

// offerSavedDraft lets the editor choose between the draft that the form has already made and another.
func (c *console) offerSavedDraft(v *visit, page *editorPage, refusal error) error {
	ctx, key := v.r.Context(), v.Typed("key")
	id, err := c.desk.CreatedWith(ctx, v.User.Name, key)
	if id == 0 && err == nil {
		key = v.Typed("savedKey")
		id, err = c.desk.CreatedWith(ctx, v.User.Name, key)
	}
	if id == 0 || err != nil {
		return err
	}
	saved, err := c.desk.Get(ctx, id)
	if errors.Is(err, news.ErrNotFound) {
		v.Error = "The draft that this form made has been deleted, and nothing was saved. Save again to make a new one."
		return nil
	} else if err != nil {
		return err
	}
	if invalid, ok := errors.AsType[*news.InvalidError](refusal); ok && invalid.Field == "Idempotency-Key" {
		v.Error = "You have saved this form before, so nothing was saved now. Choose where your text is to go."
	}
	page.Saved, page.SavedKey, page.Seen, page.Version = &saved, key, v.snapshot(saved), saved.ETag
	typed := page.Seen
	if typed.sheet = page.Form; typed.UserID != page.Seen.UserID {
		typed.Author = ""
	}
	if typed.ChannelID != page.Seen.ChannelID {
		typed.Channel = ""
	}
	page.Edits = page.Seen.changesTo(typed)
	timeline, err := c.desk.Timeline(ctx, id)
	page.MayReplace = saved.Status == news.Draft && !slices.ContainsFunc(timeline, func(e news.Entry) bool { return e.Actor != v.User.Name })
	return err
}

// catchUp has the form begin from the current version, and keeps what was typed.
func (p *editorPage) catchUp(current snapshot) {
	p.Changes = p.Seen.changesTo(current)
	seen, theirs := p.Seen.texts(), current.texts()
	for i, typed := range p.Form.texts() {
		if *typed == *seen[i] {
			*typed = *theirs[i]
		}
	}
	if p.Seen.hasBody(p.Form.Body) {
		p.Form.Body = current.Body
	}
	if p.Held() { // the field cannot be changed back
		p.Form.PublishTime = current.PublishTime
	}
	if p.Form.Redate == p.Seen.Redate {
		p.Form.Redate = current.Redate
	}
	p.Seen, p.Version = current, p.ETag
}

// addToDirectory adds any author or channel that was typed, and chooses it.
func (c *console) addToDirectory(v *visit, page *editorPage) error {
	ctx, actor := v.r.Context(), v.User.Name
	page.NewAuthor.Name, page.NewAuthor.UserID = strings.TrimSpace(v.Typed("authorName")), strings.TrimSpace(v.Typed("authorUserId"))
	if page.NewChannel = strings.TrimSpace(v.Typed("channelName")); page.NewChannel != "" {
		channel, err := c.channelNamed(v, page.NewChannel)
		if err != nil {
			return err
		}
		page.Form.ChannelID, page.NewChannel = channel.ID.String(), ""
	}
	if typed := &page.NewAuthor; typed.Name+typed.UserID != "" {
		author, err := c.desk.AddAuthor(ctx, actor, typed.UserID, typed.Name)
		if err != nil {
			return err
		}
		page.Form.UserID, typed.Name, typed.UserID = author.UserID.String(), "", ""
	}
	return nil
}

// channelNamed adds the channel unless there is one, as two of a name could not be told apart.
func (c *console) channelNamed(v *visit, name string) (news.Channel, error) {
	channels, err := c.desk.Channels(v.r.Context(), news.PageRequest{Limit: mostChoices})
	if err != nil {
		return news.Channel{}, err
	}
	if i := slices.IndexFunc(channels.Items, func(c news.Channel) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return channels.Items[i], nil
	}
	return c.desk.AddChannel(v.r.Context(), v.User.Name, name, "")
}

func (c *console) save(v *visit, page editorPage, isNew bool) error {
	if isNew {
		page.Seen = snapshot{} // it may be that of a draft which was offered
	}
	fields, err := v.changedFields(page.Form, page.Seen, isNew)
	if err != nil {
		return err
	}
	switch unchanged := !fields.Title.Set && !fields.Content.Set && !fields.Images.Set && !fields.Labels.Set && !fields.UserID.Set && !fields.ChannelID.Set; {
	case page.Status.Queued() && fields.PublishTime.Set && fields.PublishTime.Value == nil:
		return &news.InvalidError{Field: "publishTime", Problem: "is empty, so this approved article would go out at once; fill it in, or use Publish now on its page"}
	case page.Status == news.Published && unchanged && (page.Form.Redate || fields.PublishTime.Set):
		return &news.InvalidError{Field: "a time or a new date", Problem: "applies to a correction, and nothing of the article has been changed"}
	}
	if page.ArticleID != nil {
		fields.KeepDate = news.Some(!page.Form.Redate)
		if page.Form.Redate && page.Form.PublishTime == "" && !page.Held() {
			fields.PublishTime = news.Some[*string](nil) // so that it is dated when it goes out
		}
	}
	var saved news.News
	if isNew {
		saved, err = c.desk.Create(v.r.Context(), v.User.Name, v.Typed("key"), fields)
	} else {
		saved, err = c.desk.IfMatch(page.Version).Edit(v.r.Context(), v.User.Name, page.ID, fields)
	}
	if err != nil {
		return err
	}
	notice := "save"
	if page.Status.Queued() && !saved.Status.Queued() {
		notice = "unapproved"
	} else if page.Status == news.Published && saved.Status != news.Published {
		notice = "correction"
	}
	return v.goTo("/news/"+saved.ID.String(), notice)
}

// changedFields leaves out what the editor has left alone, which then stays exactly as it is stored.
func (v *visit) changedFields(typed sheet, seen snapshot, isNew bool) (f news.Fields, err error) {
	if (isNew || typed.UserID != seen.UserID) && strings.TrimSpace(typed.UserID) == "" {
		return f, &news.InvalidError{Field: "author", Problem: "must be chosen"}
	}
	if (isNew || typed.ChannelID != seen.ChannelID) && strings.TrimSpace(typed.ChannelID) == "" {
		return f, &news.InvalidError{Field: "channel", Problem: "must be chosen"}
	}
	text := func(typed, seen string) news.Optional[string] {
		return news.Optional[string]{Set: isNew || typed != seen, Value: typed}
	}
	f.Title, f.Labels = text(typed.Title, seen.Title), text(typed.Labels, seen.Labels)
	f.UserID, f.ChannelID = text(typed.UserID, seen.UserID), text(typed.ChannelID, seen.ChannelID)
	if isNew || !seen.hasBody(typed.Body) {
		f.Content = news.Some(parseBody(typed.Body))
	}
	f.Images.Set = typed.Covers != seen.Covers
	f.Images.Value = strings.Fields(typed.Covers)
	if f.PublishTime, err = v.changedTime("publishTime", typed.PublishTime, seen.PublishTime, "leave it empty"); err != nil {
		return f, err
	}
	f.TakedownTime, err = v.changedTime("takedownTime", typed.TakedownTime, seen.TakedownTime, "use Take down")
	return f, err
}

func (c *console) listChoices(v *visit, page *editorPage) error {
	authors, authorsErr := c.desk.Authors(v.r.Context(), news.PageRequest{Limit: mostChoices})
	channels, err := c.desk.Channels(v.r.Context(), news.PageRequest{Limit: mostChoices})
	page.Authors = choices{Name: "userId", Chosen: page.Form.UserID, TooMany: authors.NextCursor != ""}
	page.Channels = choices{Name: "channelId", Chosen: page.Form.ChannelID, TooMany: channels.NextCursor != ""}
	for _, a := range authors.Items {
		// Of a user's bylines, publishing takes the first.
		if a.UserID != nil && !slices.ContainsFunc(page.Authors.Options, func(o option) bool { return o.Value == a.UserID.String() }) {
			page.Authors.Options = append(page.Authors.Options, option{a.UserID.String(), a.Name})
		}
	}
	for _, channel := range channels.Items {
		page.Channels.Options = append(page.Channels.Options, option{channel.ID.String(), channel.Name})
	}
	return cmp.Or(authorsErr, err)
}
