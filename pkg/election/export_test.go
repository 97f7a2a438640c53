package election

import "time"

func (c Config) WithBeatInterval(d time.Duration) Config {
	c.beatInterval = d
	return c
}

func (c Config) WithDatabasePatience(d time.Duration) Config {
	c.databasePatience = d
	return c
}

func (c Config) WithJoinGrace(d time.Duration) Config {
	c.joinGrace = d
	return c
}
