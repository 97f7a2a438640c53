package main

import "github.com/presstime/presstime/pkg/poll"

type sinkConfig struct{}

type sinkCommands struct{}

func (sinkConfig) sinkTasks(environment) ([]poll.Task, error) { return nil, nil }
