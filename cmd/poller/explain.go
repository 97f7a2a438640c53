package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/presstime/presstime/internal/explain"
	"github.com/presstime/presstime/internal/schema"
	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/deadline"
	"github.com/presstime/presstime/pkg/jobs"
	"github.com/presstime/presstime/pkg/news"
	"github.com/presstime/presstime/pkg/program"
	"github.com/presstime/presstime/pkg/schedule"
)

type explainCommand struct {
	configFlag
	kindArgument

	Key string `arg:"" help:"Which job: the id of a news or release, a row's key (7,42 if it has several columns), a slot's time or an event's id."`
}

func (c *explainCommand) Run(ctx context.Context, flags *program.Flags) error {
	return flags.WithDatabase(ctx, func(db *database.DB) error {
		kind := strings.TrimSpace(c.Kind)
		locate, err := c.locator(ctx, db, kind)
		if err != nil {
			return err
		}
		sentence, err := explain.Job(ctx, db, kind, strings.TrimSpace(c.Key), locate)
		if err == nil {
			fmt.Println(oneLine(sentence))
		}
		return err
	})
}

func (c *explainCommand) locator(ctx context.Context, db *database.DB, kind string) (explain.Locator, error) {
	switch family, name, _ := strings.Cut(kind, ":"); {
	case kind == "publish" || kind == "takedown" || kind == "release":
		installation, err := schema.Read(ctx, db)
		if err == nil && !installation.HasArticles() {
			err = errors.New("this installation has no articles, as it was migrated with --no-articles")
		}
		if kind == "release" {
			return explain.Release(db), err
		}
		return explain.News(db, kind), err
	case name == "":
	case family == "deliver":
		return explain.Delivery(db, kind), nil
	case family == "schedule":
		return slotLocator(db, name), nil
	case family == "deadline":
		cfg, err := c.load()
		settings, configured := cfg.Rules.Deadlines[name]
		if err != nil || !configured {
			return explain.LastSeen(db, kind), err
		}
		rule, err := deadline.New(db, slog.New(slog.DiscardHandler), name, settings, "", jobs.Policy{})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kind, err)
		}
		return rule.Locate, nil
	}
	return nil, fmt.Errorf("%q is no kind: write publish, takedown, release, deadline:NAME, schedule:NAME or deliver:SINK", kind)
}

func slotLocator(db *database.DB, name string) explain.Locator {
	return func(ctx context.Context, key string) (explain.Row, error) {
		stored, err := schedule.ReadStored(ctx, db, name)
		if _, unknown := errors.AsType[jobs.UnknownKindError](err); unknown || strings.HasPrefix(key, "trigger:") {
			return explain.Row{Key: key, Reason: "there is no such run"}, nil
		} else if err != nil {
			return explain.Row{}, err
		}
		slot, err := news.ParseTime("a slot", key, stored.Zone())
		if err != nil {
			return explain.Row{}, err
		}
		return stored.Locate(slot), nil
	}
}
