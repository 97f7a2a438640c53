package news

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/pg"
)

// Plan is what an editor has typed for a release. What is nil was left out.
type Plan struct {
	Name, At          *string // a time as news.ParseTime takes it, or "now"
	Publish, TakeDown []string
}

// checked is a plan as the SQL functions take it.
type checked struct {
	name, at          *string
	publish, takeDown pq.Int64Array
}

func (d *Desk) check(p Plan) (c checked, err error) {
	if c.name = p.Name; p.Name != nil {
		if err = CheckText("name", *p.Name, 200); err != nil {
			return c, err
		}
	}
	if c.at = p.At; p.At != nil && !strings.EqualFold(strings.TrimSpace(*p.At), "now") { // PostgreSQL reads that by its own clock
		at, err := ParseTime("at", *p.At, d.db.Zone)
		if err != nil {
			return c, err
		}
		c.at = new(at.UTC().Format("2006-01-02 15:04:05.999999Z"))
	} else if p.At != nil {
		c.at = new("now")
	}
	if c.publish, err = parseIDs("publish", p.Publish); err != nil {
		return c, err
	}
	c.takeDown, err = parseIDs("takeDown", p.TakeDown)
	return c, err
}

func parseIDs(field string, typed []string) (ids pq.Int64Array, err error) {
	if typed != nil {
		ids = make(pq.Int64Array, len(typed))
	}
	for i, text := range typed {
		var id ID
		if err := id.UnmarshalText([]byte(text)); err != nil {
			return nil, &InvalidError{Field: field, Problem: fmt.Sprintf("has %.40q, and each id %s", text, err)}
		}
		ids[i] = int64(id)
	}
	return ids, nil
}

// CreateRelease returns the id of the new release.
func (d *Desk) CreateRelease(ctx context.Context, actor string, p Plan) (id ID, err error) {
	err = d.changeRelease(ctx, actor, "create-release", &id, p, func(tx *sqlx.Tx, c checked) error {
		return tx.GetContext(ctx, &id, `SELECT presstime.create_release($1, $2, $3, $4)`, c.name, c.at, c.publish, c.takeDown)
	})
	return id, err
}

// ChangeRelease replaces what the plan has.
func (d *Desk) ChangeRelease(ctx context.Context, actor string, id ID, p Plan) error {
	return d.changeRelease(ctx, actor, "change-release", &id, p, func(tx *sqlx.Tx, c checked) error {
		_, err := tx.ExecContext(ctx, `SELECT presstime.change_release($1, $2, $3, $4)`, id, c.publish, c.takeDown, c.name)
		if err == nil && c.at != nil {
			_, err = tx.ExecContext(ctx, `SELECT presstime.move_release($1, $2)`, id, c.at)
		}
		return err
	})
}

// AddToRelease adds to the lists of a release.
func (d *Desk) AddToRelease(ctx context.Context, actor string, id ID, publish, takeDown []string) error {
	return d.changeRelease(ctx, actor, "change-release", &id, Plan{Publish: publish, TakeDown: takeDown}, func(tx *sqlx.Tx, c checked) error {
		_, err := tx.ExecContext(ctx, `SELECT presstime.add_to_release($1, $2, $3)`, id, c.publish, c.takeDown)
		return err
	})
}

// RemoveFromRelease takes news out of a release.
func (d *Desk) RemoveFromRelease(ctx context.Context, actor string, id ID, typed []string) error {
	ids, err := parseIDs("news", typed)
	if err != nil {
		return err
	}
	return d.changeRelease(ctx, actor, "change-release", &id, Plan{}, func(tx *sqlx.Tx, _ checked) error {
		_, err := tx.ExecContext(ctx, `SELECT presstime.remove_from_release($1, $2)`, id, ids)
		return err
	})
}

// CancelRelease sends the approved members back for review.
func (d *Desk) CancelRelease(ctx context.Context, actor string, id ID) error {
	return d.changeRelease(ctx, actor, "cancel-release", &id, Plan{}, func(tx *sqlx.Tx, _ checked) error {
		_, err := tx.ExecContext(ctx, `SELECT presstime.cancel_release($1)`, id)
		return err
	})
}

// changeRelease has apply call the SQL functions, and records that for operators and for each news that joined or left.
func (d *Desk) changeRelease(ctx context.Context, actor, action string, id *ID, p Plan, apply func(*sqlx.Tx, checked) error) error {
	c, err := d.check(p)
	if err != nil {
		return err
	}
	return explainRelease(d.commit(ctx, func(tx *sqlx.Tx) error {
		if err := d.compare(ctx, tx, *id); err != nil {
			return err
		}
		var before pq.Int64Array
		if err := tx.GetContext(ctx, &before, `SELECT ARRAY(SELECT news_id FROM presstime.release_member WHERE release_id = $1 AND open)`, *id); err != nil {
			return err
		}
		if err := apply(tx, c); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `
			WITH before AS (SELECT unnest($4::bigint[])), after AS (SELECT news_id FROM presstime.release_member WHERE release_id = $3 AND open)
			INSERT INTO presstime.audit (actor, action, kind, news_id, detail)
			SELECT $1, entry.*, r.name
			FROM presstime.release r, (SELECT $2::text, 'release', NULL::bigint
			                           UNION ALL SELECT 'join-release', NULL, * FROM (TABLE after EXCEPT TABLE before) joined
			                           UNION ALL SELECT 'leave-release', NULL, * FROM (TABLE before EXCEPT TABLE after) gone) entry
			WHERE r.id = $3`, actor, action, *id, before)
		return err
	}))
}

// compare locks the release, by a change that changes nothing, and holds it against If-Match.
func (d *Desk) compare(ctx context.Context, tx *sqlx.Tx, id ID) error {
	if d.ifMatch == "" {
		return nil
	}
	var current Release
	_, err := tx.ExecContext(ctx, `SELECT presstime.change_release($1)`, id)
	if err == nil {
		err = tx.GetContext(ctx, &current, `SELECT due_at AS at, state FROM presstime.release WHERE id = $1`, id)
	}
	if err == nil {
		err = tx.SelectContext(ctx, &current.Members, `
			SELECT news_id AS id, CASE WHEN take_down THEN 'takeDown' ELSE 'publish' END AS action FROM presstime.release_member WHERE release_id = $1`, id)
	}
	if err == nil && !etagMatches(d.ifMatch, current.tag(), current.TimeTag()) {
		return ErrChanged
	}
	return err
}

// explainRelease turns the refusals of the SQL functions, and of the application's triggers, into the caller's fault.
func explainRelease(err error) error {
	refusal := pq.As(err)
	switch class := pg.Classify(err); {
	case refusal == nil:
		return err
	case refusal.Code == "P0002" && refusal.Column == "":
		return NotFoundError(refusal.Message)
	case refusal.Code == "55000" || refusal.Constraint == "one_open_release":
		return ConflictError(refusal.Message)
	case class == pg.Contention:
		return ConflictError("another transaction is holding the release or one of its news, so nothing was changed; try again")
	case class == pg.BadRow:
		field := strings.Replace(cmp.Or(refusal.Column, "request"), "take_down", "takeDown", 1)
		return &InvalidError{Field: field, Problem: "is refused: " + refusal.Message}
	}
	return err
}
