package rest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/lib/pq"

	"github.com/presstime/presstime/cmd/api/internal/limit"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/pg"
)

// noTakedownTrigger is the SQLSTATE of presstime.require_takedown_trigger.
const noTakedownTrigger = "55PT0"

// Fault is an error as a client may see it.
type Fault struct {
	Status  int
	Message string
	Field   string // if one value is to blame
}

// FaultOf explains an error. One that is not the client's own goes to the log, and not to the client.
func FaultOf(ctx context.Context, log *slog.Logger, err error) Fault {
	if refusal, ok := errors.AsType[*news.InvalidError](err); ok {
		return Fault{http.StatusUnprocessableEntity, refusal.Error(), refusal.Field}
	}
	if refusal, ok := errors.AsType[news.ConflictError](err); ok {
		return Fault{Status: http.StatusConflict, Message: refusal.Error()}
	}
	if refusal, ok := errors.AsType[engine.UnknownKindError](err); ok {
		return Fault{Status: http.StatusNotFound, Message: refusal.Error()}
	}
	if refusal, ok := errors.AsType[news.NotFoundError](err); ok {
		return Fault{Status: http.StatusNotFound, Message: refusal.Error()}
	}
	if errors.Is(err, news.ErrChanged) {
		return Fault{Status: http.StatusPreconditionFailed, Message: news.ErrChanged.Error()}
	}
	if errors.Is(err, news.ErrNotFound) {
		return Fault{Status: http.StatusNotFound, Message: news.ErrNotFound.Error()}
	}
	if errors.Is(err, news.ErrCursor) {
		return Fault{http.StatusUnprocessableEntity, "cursor " + news.ErrCursor.Error(), "cursor"}
	}
	if errors.Is(err, limit.ErrUnreadable) {
		return Fault{Status: http.StatusRequestTimeout, Message: err.Error()}
	}
	if !errors.Is(ctx.Err(), context.Canceled) { // or else the client has gone
		log.Error("request failed", "error", err)
	}
	if errors.Is(err, limit.ErrBusy) {
		return Fault{Status: http.StatusServiceUnavailable, Message: err.Error()}
	}
	if refusal := pq.As(err, noTakedownTrigger); refusal != nil {
		return Fault{Status: http.StatusServiceUnavailable, Message: refusal.Message}
	}
	switch unknown, away := errors.Is(err, pg.ErrOutcomeUnknown), errors.Is(err, pg.ErrStandbyAway); {
	case unknown && away:
		return Fault{Status: http.StatusServiceUnavailable, Message: pg.ErrStandbyAway.Error() + ", so the change may yet be made; check before you try again"}
	case unknown:
		return Fault{Status: http.StatusServiceUnavailable, Message: pg.ErrOutcomeUnknown.Error() + "; check before you try again"}
	case away:
		return Fault{Status: http.StatusServiceUnavailable, Message: pg.ErrStandbyAway.Error() + "; try again later"}
	}
	if class := pg.Classify(err); class == pg.BadRow || class == pg.BadSetup {
		return Fault{Status: http.StatusInternalServerError, Message: "the database refused the request; the api's log has the cause"}
	}
	return Fault{Status: http.StatusServiceUnavailable, Message: "the database is not answering; try again shortly"}
}
