package engine

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lib/pq"
)

// absent is the digest of a kind in a file that does not have it.
const absent = "none"

const readTimeout = 10 * time.Second

//go:embed registry_state.sql
var stateSQL string

// registryState is what the database has.
type registryState struct {
	Kinds    map[Kind]StoredKind
	Replaced replacements
	askedAt  time.Time
	Others   []string // the election of each other live replica
	Leader   string   // the process that leads this election, or was the last to
}

// StoredKind is a row of presstime.kind. Blank is none.
type StoredKind struct {
	Kind                    Kind
	Digest                  string
	Settings                Settings
	Recipient               string
	Election, FirstElection string
	FormerName, NextName    Kind // the second while a rename is under way
	HistoryLeft             bool // under its former name
	Removed, LongGone       bool // from the leader's file; and over an hour ago, unless its rename is still under way
}

func (s registryState) isLive(election string) bool { return slices.Contains(s.Others, election) }

func (r *Registry) read(ctx context.Context) (s registryState, err error) {
	digests := pq.StringArray{}
	for _, d := range r.file {
		digests = append(digests, d.Digest)
	}
	var text []byte
	s.askedAt = time.Now()
	if err = r.db.Within(readTimeout).GetContext(ctx, &text, stateSQL, r.Process, r.Election, digests); err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return s, fmt.Errorf("read the definitions in force: %w", err)
	}
	r.reading.learn(s)
	for _, reading := range r.reread {
		reading.learn(s)
	}
	return s, nil
}
