package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/database"
	"github.com/presstime/presstime/pkg/election"
	"github.com/presstime/presstime/pkg/program"
)

const (
	checkTimeout = 30 * time.Second

	// inspectTimeout allows for reading whole tables, which those without unique keys need.
	inspectTimeout = 30 * time.Minute
)

type checkCommand struct {
	workFlags
	electionFlags
}

// checker is a task that can test its own settings. Notes are advice, not faults.
type checker interface {
	Check(ctx context.Context) (notes []string, err error)
}

func (c *checkCommand) Run(ctx context.Context, flags *program.Flags) error {
	db, err := database.Open(flags.DatabaseURL)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	work, err := c.newWork(db, flags.Logger())
	if err != nil {
		return err
	}
	defer work.close()

	passed := true
	check := func(name string, limit time.Duration, test func(context.Context) ([]string, error)) bool {
		bounded, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		notes, err := test(bounded)
		verdict := "ok"
		if err != nil {
			verdict, passed, notes = "FAIL", false, append(notes, err.Error())
		}
		fmt.Printf("%-4s  %s\n", verdict, name)
		for _, note := range notes {
			fmt.Println("      " + strings.ReplaceAll(note, "\n", "\n      "))
		}
		return err == nil
	}

	if len(c.EtcdEndpoints) > 0 {
		check("etcd", checkTimeout, func(ctx context.Context) ([]string, error) { return nil, election.Check(ctx, c.election(c.ID)) })
	}
	// Each of these makes sense only once those before it pass.
	if check("database", checkTimeout, func(ctx context.Context) ([]string, error) { return nil, db.PingContext(ctx) }) &&
		check("business tables", inspectTimeout, func(ctx context.Context) ([]string, error) { return database.Inspect(ctx, db, flags.Timezone) }) &&
		check("schema", checkTimeout, func(ctx context.Context) ([]string, error) { return nil, db.Verify(ctx, flags.Timezone) }) {
		for _, task := range work.tasks {
			if t, ok := task.(checker); ok {
				check(task.Info().Kind, checkTimeout, t.Check)
			}
		}
	}
	if !passed {
		return errors.New("the check found problems")
	}
	return nil
}
