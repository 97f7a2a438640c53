package main

import (
	_ "embed"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/presstime/presstime/pkg/engine"
)

//go:embed presstime.yaml
var configYAML string

// markedValue finds the settings by which a job shows its edition.
var markedValue = regexp.MustCompile(`(?m)^ +(?:url|then|sql): (.*EDITION.*)$`)

// setting is a row of chaos.setting.
type setting struct {
	Edition int    `json:"edition"`
	Hash    string `json:"hash"`
}

// editions makes the versions of the configuration file. The first is number 0.
type editions struct {
	hooks string // the receiver's URL

	mu     sync.Mutex
	latest int
}

// next returns a number that no file has had.
func (e *editions) next() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.latest++
	return e.latest
}

func (e *editions) fill(text string, edition int) string {
	renamedFrom := ""
	if edition%2 == 1 {
		renamedFrom = fmt.Sprintf(", renamed_from: dead-%d", edition-1)
	}
	return strings.NewReplacer("EDITION", strconv.Itoa(edition), "HOOKS", e.hooks, ", RENAMED_FROM", renamedFrom).Replace(text)
}

// write renames the file into place, as a poller may be reading it.
func (e *editions) write(path string, edition int) error {
	if err := os.WriteFile(path+".new", []byte(e.fill(configYAML, edition)), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// settings tells the checker which edition a row of presstime.kind is, as that has only hashes.
func (e *editions) settings() (all []setting) {
	e.mu.Lock()
	defer e.mu.Unlock()
	type config struct {
		Value string `yaml:"value"`
	}
	for edition := range e.latest + 1 {
		for _, match := range markedValue.FindAllStringSubmatch(configYAML, -1) {
			definition := engine.Define("", engine.Arrival{}, config{e.fill(match[1], edition)})
			all = append(all, setting{edition, definition.Settings["value"]})
		}
	}
	return all
}
