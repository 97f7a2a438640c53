package main

// configFlag names the configuration file.
type configFlag struct{}

// config is the configuration file.
type config struct {
	sinkConfig
	ruleConfig
}

func (configFlag) load() (config, error) { return config{}, nil }
