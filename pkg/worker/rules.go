package worker

import (
	"maps"
	"slices"

	"github.com/presstime/presstime/pkg/deadline"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/schedule"
	"github.com/presstime/presstime/pkg/setting"
)

// ruleConfig is the part of the configuration file that has deadlines and schedules.
type ruleConfig struct {
	Deadlines map[string]deadline.Config `yaml:"deadlines"`
	Schedules map[string]schedule.Config `yaml:"schedules"`
}

func (c ruleConfig) ruleTasks(env environment) ([]engine.Task, error) {
	var tasks []engine.Task
	for _, name := range slices.Sorted(maps.Keys(c.Deadlines)) {
		rule, err := deadline.New(env.rules, name, c.Deadlines[name])
		if err != nil {
			return nil, setting.Under(err, "deadlines", name)
		}
		tasks = append(tasks, rule)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Schedules)) {
		task, err := env.schedules.Add(name, c.Schedules[name])
		if err != nil {
			return nil, setting.Under(err, "schedules", name)
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}
