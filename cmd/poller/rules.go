package main

import "github.com/presstime/presstime/pkg/poll"

type ruleConfig struct{}

type ruleCommands struct{}

func (ruleConfig) ruleTasks(environment) ([]poll.Task, error) { return nil, nil }
