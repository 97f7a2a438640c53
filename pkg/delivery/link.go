package delivery

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/jobs"
)

var (
	//go:embed link.sql
	linkSQL    string
	linkScript = database.NewScript[string](byKey + linkSQL)

	linkLimits = database.Limits{Lock: 50 * time.Millisecond, Statement: 4 * time.Second}

	errLocked = errors.New("static_url is waiting for a lock that another transaction holds")
)

// link has static_url name each page that was written, and none that was removed. A delivery
// whose article cannot be updated is not finished.
func (o *Outbox) link(ctx context.Context, b *batch) error {
	if o.cfg.StaticBase == nil {
		return nil
	}
	var changed []int
	for i, item := range b.items {
		a := item.Article
		// A page that is removed may have been linked under an earlier base_url.
		stale := a.Visible && a.StaticURL != a.URL(*o.cfg.StaticBase) || !a.Visible && strings.HasSuffix(a.StaticURL, a.URL(""))
		if b.outcomes[i] == nil && stale {
			changed = append(changed, i)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return o.linkPart(ctx, b, changed)
}

// linkPart halves a part that one row may have spoilt, until that row stands alone.
func (o *Outbox) linkPart(ctx context.Context, b *batch, part []int) error {
	type row struct {
		ID      int64  `json:"id"`
		Version int64  `json:"version"`
		Visible bool   `json:"visible"`
		URL     string `json:"url"`
	}
	rows := make([]row, len(part))
	for n, i := range part {
		a := b.items[i].Article
		rows[n] = row{a.ID, a.Version, a.Visible, a.URL(*o.cfg.StaticBase)}
	}
	text, err := json.Marshal(rows)
	var locked []int64
	if err == nil {
		locked, err = database.Select[int64](ctx, o.db, linkLimits, linkScript, string(text))
	}
	if jobs.RowFault(err) && len(part) > 1 {
		return errors.Join(o.linkPart(ctx, b, part[:len(part)/2]), o.linkPart(ctx, b, part[len(part)/2:]))
	}

	var passErr error
	for _, i := range part {
		switch {
		case jobs.Contention(err), slices.Contains(locked, b.items[i].Article.ID):
			b.outcomes[i] = errLocked
		case jobs.RowFault(err):
			b.outcomes[i] = Refuse(fmt.Errorf("set static_url: %w", err))
		case err != nil:
			passErr = fmt.Errorf("set static_url: %w", err)
			b.outcomes[i] = passErr
		}
	}
	return passErr
}
