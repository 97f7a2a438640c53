package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/presstime/presstime/pkg/deadline"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/schema"
)

// describeFile is the note of `poller check` on its file.
func (c config) describeFile() []string {
	if c.file == "" {
		return []string{"There is none, so no rule, schedule or sink is checked. Name it with --config or PRESSTIME_CONFIG."}
	}
	return []string{fmt.Sprintf("Rules: %d. Schedules: %d. Sinks: %d.", len(c.Rules.Deadlines), len(c.Rules.Schedules), len(c.Sinks.Sinks))}
}

// describeChanges says what a leader with this file would add, change and remove.
func (w *work) describeChanges(ctx context.Context, name electionNameFlag) (notes []string, err error) {
	who := name.oneShot()
	who.OneShot = false
	plan, err := engine.NewRegistry(w.env.db, who, definitionsOf(w.tasks), w.config.readAt).Preview(ctx, true)
	if err != nil {
		return nil, err
	}
	for _, step := range plan.Steps {
		if step.Action == engine.Hold {
			notes = append(notes, schema.Warning+step.Kind+" would be left alone, as "+step.Reason+".")
			continue
		}
		change := describeStep(step)
		if change == "" {
			continue
		}
		note := step.Kind + ": the file " + change + "."
		if step.Paused && step.Action == engine.Put && (step.Was.Kind == "" || step.Was.Removed) {
			note += " It would start paused."
		}
		if impact := w.impact(ctx, step); impact != "" {
			note += " At once, " + impact + "."
		}
		notes = append(notes, note)
		if step.RenamedFrom != "" && step.Was.Kind == "" {
			notes = append(notes, schema.Warning+"There is no "+step.FormerKind()+" to rename, so "+step.Kind+" would start with no state.")
		}
	}
	if len(notes) == 0 {
		notes = []string{"None, against what is in force. Secrets are not compared."}
	}
	return notes, nil
}

// impact counts the rows of a rule that is new or changed. It is blank if that fails, which the rule's own check explains.
func (w *work) impact(ctx context.Context, step engine.Step) string {
	name, isRule := strings.CutPrefix(step.Kind, "deadline:")
	if !isRule || step.Action == engine.Remove || step.Was.Digest == step.Digest && (step.Action == engine.Rename || !step.Was.Removed) {
		return ""
	}
	settings := w.config.Rules.Deadlines[name]
	if step.Action == engine.Rename { // its reminders are still under the old name
		name = strings.TrimPrefix(step.Was.Kind, "deadline:")
	}
	rule, err := deadline.New(w.env.db, w.env.log, name, settings, w.env.poller, w.env.retry)
	if err != nil {
		return ""
	}
	text, _ := rule.Preview(ctx)
	return text
}
