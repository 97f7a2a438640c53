package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/deadline"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/schedule"
	"github.com/presstime/presstime/pkg/schema"
)

type explainCommand struct {
	configFlag
	kindArgument

	Key string `arg:"" help:"Which job: the id of a news or release, a row's key (7,42 if it has several columns), a slot's time or an event's id."`
}

func (c *explainCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *pg.DB) error {
		kind := strings.TrimSpace(c.Kind)
		locate, err := c.locator(ctx, db, kind)
		if err != nil {
			return err
		}
		sentence, err := ops.Explain(ctx, db, kind, strings.TrimSpace(c.Key), locate)
		if err == nil {
			fmt.Println(oneLine(sentence))
		}
		return err
	})
}

func (c *explainCommand) locator(ctx context.Context, db *pg.DB, kind string) (engine.Locator, error) {
	switch family, name, _ := strings.Cut(kind, ":"); {
	case kind == "publish" || kind == "takedown" || kind == "release":
		installation, err := schema.Read(ctx, db)
		if err == nil && !installation.HasArticles() {
			err = errors.New("this installation has no articles, as it was migrated with --no-articles")
		}
		if kind == "release" {
			return ops.ReleaseLocator(db), err
		}
		return ops.NewsLocator(db, kind), err
	case name == "":
	case family == "deliver":
		return ops.DeliveryLocator(db, kind), nil
	case family == "schedule":
		return slotLocator(db, name), nil
	case family == "deadline":
		cfg, err := c.load()
		settings, configured := cfg.Rules.Deadlines[name]
		if err != nil || !configured {
			return ops.LastSeenLocator(db, kind), err
		}
		rule, err := deadline.New(db, slog.New(slog.DiscardHandler), name, settings, "", engine.RetryPolicy{})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kind, err)
		}
		return rule.Locate, nil
	}
	return nil, fmt.Errorf("%q is no kind: write publish, takedown, release, deadline:NAME, schedule:NAME or deliver:SINK", kind)
}

func slotLocator(db *pg.DB, name string) engine.Locator {
	return func(ctx context.Context, key string) (engine.Location, error) {
		stored, err := schedule.ReadStored(ctx, db, name)
		if _, unknown := errors.AsType[engine.UnknownKindError](err); unknown || strings.HasPrefix(key, "trigger:") {
			return engine.Location{Key: key, Reason: "there is no such run"}, nil
		} else if err != nil {
			return engine.Location{}, err
		}
		slot, err := news.ParseTime("a slot", key, stored.Zone())
		if err != nil {
			return engine.Location{}, err
		}
		return stored.Locate(slot), nil
	}
}
