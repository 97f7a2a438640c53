package deadline

import (
	"context"
	"slices"
	"strings"

	"github.com/lib/pq"

	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pg"
)

// Where a table's rows refer to one another, a row cannot be deleted before those that refer to it, which are mostly younger.
// So a batch that a foreign key refuses is put off until the end of its backlog. Those rows are then tried in rounds: latest
// first, and what is left of them together, as they may form a ring. Only a round in which none goes costs them an attempt.

// mostLeftOut is how many rows that something else holds may be taken out of the attempt together, one by one.
const mostLeftOut = 20

// references is the part of a backlog that deals with that.
type references struct {
	blocked []string // earliest first
	round   int      // 0 before the first
	refused []refusal
	went    bool // some row has, in this round
}

// refusal is a row that a foreign key held when it was tried alone.
type refusal struct {
	engine.Row
	failure engine.Failure
}

func (p *plan) mayBeHeldByItsOwnRows(code string) bool {
	const foreignKeyViolation, restrictViolation = "23503", "23001"
	return p.RefersToItself && p.Action == actionDelete && (code == foreignKeyViolation || code == restrictViolation)
}

// nextRound ends a round, and gives the backlog the keys of the next. With none, it has dealt with all that were blocked.
func (l *lane) nextRound(ctx context.Context, mode engine.Mode, total *engine.Outcome) error {
	b := l.backlog
	if b.round == 0 {
		slices.Reverse(b.blocked)
		if b.keys, b.references = b.blocked, (references{}); len(b.keys) > 0 {
			b.round = 1
		}
		return nil
	}
	outcome, left := l.together(ctx, mode, b.refused)
	if b.add(total, outcome); b.went && len(left) > 0 {
		b.keys, b.references = keysOf(left), references{round: b.round + 1}
		return nil
	}
	b.references = references{}
	for _, r := range left {
		recorded, err := l.failures().Record(ctx, r.Row, r.failure)
		if err != nil {
			return err
		} else if recorded {
			b.add(total, engine.Outcome{Result: engine.Result{Failed: 1}, Claimed: 1})
		}
	}
	return nil
}

// together tries rows in one batch, and returns those that did not go. An error's detail names the row that it is about.
func (l *lane) together(ctx context.Context, mode engine.Mode, rows []refusal) (outcome engine.Outcome, left []refusal) {
	for trying := slices.Clone(rows); len(trying) > 1 && len(left) <= mostLeftOut; {
		outcome, err := l.expire(ctx, l.Guests, engine.Selection{Keys: keysOf(trying), Timeout: batchTimeout, Mode: mode})
		if err == nil {
			return outcome, left
		}
		held := slices.IndexFunc(trying, func(r refusal) bool {
			return l.plan.mayBeHeldByItsOwnRows(pg.Code(err)) && strings.Contains(strings.ReplaceAll(pq.As(err).Detail, ", ", ","), "=("+r.Key+")")
		})
		if held < 0 {
			break
		}
		left = append(left, trying[held])
		trying = slices.Delete(trying, held, held+1)
	}
	return engine.Outcome{}, rows
}

func keysOf(rows []refusal) []string {
	keys := make([]string, len(rows))
	for i, r := range rows {
		keys[i] = r.Key
	}
	return keys
}
