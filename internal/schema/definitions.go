package schema

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/lib/pq"

	"github.com/presstime/presstime/internal/leadnews"
	presstimesql "github.com/presstime/presstime/sql"
)

// Part is a family of a poller's work.
type Part string

// The parts.
const (
	Publish     Part = "publish"
	Takedown    Part = "takedown"
	Release     Part = "release" // it needs Publish too
	Deadline    Part = "deadline"
	Schedule    Part = "schedule"
	Deliver     Part = "deliver"      // any sink
	ArticleSink Part = "article sink" // one that is sent articles, and not only events
	Prune       Part = "prune"
)

// PartOf returns the family of a kind, such as deadline for deadline:orders.
func PartOf(kind string) Part {
	family, _, _ := strings.Cut(kind, ":")
	return Part(family)
}

// subject is a file of sql/objects.
type subject struct {
	file  string
	parts []Part // that it serves; nil is all
	vital bool   // their work could go wrong unseen without it
}

func (s subject) ofArticles() bool { return path.Dir(s.file) == "articles" }

// followsArticles is true of the files without which a change of an article can go unnoticed.
func (s subject) followsArticles() bool {
	return slices.Contains([]string{"articles/changes", "articles/visible_triggers", "articles/takedown"}, s.file)
}

// subjects are in the order in which they can be created.
var subjects = []subject{
	{"core/settings", nil, true},
	{"core/grants", nil, false},
	{"core/access", nil, true},
	{"core/withheld", nil, false},
	{"core/statements", nil, false},
	{"core/copies", []Part{Deliver}, true},
	{"core/kinds", nil, true},
	{"core/hints", nil, false},
	{"core/failures", nil, true},
	{"core/history", nil, false},
	{"core/outbox", nil, true},
	{"core/emit", nil, false},
	{"core/pollers", nil, false},
	{"core/sessions", []Part{Deadline, Schedule}, true},
	{"core/due_text", []Part{Deadline}, true},
	{"core/deadlines", []Part{Deadline}, true},
	{"core/schedules", []Part{Schedule}, true},
	{"core/runs", []Part{Schedule}, true},
	{"core/standalone_runs", []Part{Schedule}, true},
	{"core/renames", nil, false},
	{"articles/times", []Part{Publish, Takedown, ArticleSink}, true},
	{"articles/layout", []Part{Publish}, true},
	{"articles/restore", []Part{Publish, Takedown}, false},
	{"articles/visible", []Part{ArticleSink}, true},
	{"articles/changes", []Part{Publish, Takedown, Release}, true},
	{"articles/visible_triggers", []Part{ArticleSink}, false}, // a sink that stopped for them would miss takedowns too
	{"articles/addresses", []Part{ArticleSink}, false},
	{"articles/ids", []Part{Publish}, true},
	{"articles/release_holds", []Part{Publish}, true},
	{"articles/publish_queue", []Part{Publish}, true},
	{"articles/app_triggers", []Part{Publish, Takedown, ArticleSink}, true},
	{"articles/publish_vetoes", []Part{Publish}, true},
	{"articles/corrections", []Part{Publish}, false},
	{"articles/republish", []Part{Publish}, true},
	{"articles/publish", []Part{Publish}, true},
	{"articles/takedown", []Part{Takedown}, true},
	{"articles/takedown_batch", []Part{Takedown}, true},
	{"articles/takedown_actions", []Part{Takedown}, false},
	{"articles/release_checks", []Part{Release}, true},
	{"articles/release_members", []Part{Release}, true},
	{"articles/release_actions", []Part{Release}, false},
	{"articles/release", []Part{Release}, true},
	{"articles/missed", []Part{Release}, false},
	{"articles/release_views", []Part{Release}, false},
	{"articles/publish_views", []Part{Publish}, false},
	{"articles/takedown_views", []Part{Takedown}, false},
	{"core/deadline_views", []Part{Deadline}, false},
	{"core/schedule_views", []Part{Schedule}, false},
	{"core/delivery_views", []Part{Deliver}, false},
	{"core/still_public", []Part{Deliver}, false},
	{"core/clock", nil, false},
	{"core/views", nil, false},
	{"core/upcoming", nil, false},
	{"core/actions", nil, false},
}

var (
	objectFiles = template.Must(template.New("").Funcs(template.FuncMap{"quote": pq.QuoteLiteral}).ParseFS(presstimesql.Schema, "objects/*/*.sql"))

	// creation is the line that starts a definition.
	creation = regexp.MustCompile(`^CREATE (?:(?:OR REPLACE|CONSTRAINT) (FUNCTION|VIEW|TRIGGER)|(INDEX) IF NOT EXISTS) (?:presstime\.)?(\w+)`)
)

// definition is a view, a trigger, an index, or a function with its overloads.
type definition struct {
	subject

	name string // its type and its name, such as "view jobs"
	sql  string

	tables leadnews.Catalog // those that a function has to find by a search path of its own
}

func (d definition) is(objectType string) bool { return strings.HasPrefix(d.name, objectType+" ") }

// private reports whether only roles that were granted it may call it.
func (d definition) private() bool { return strings.Contains(d.sql, "\nREVOKE EXECUTE") }

func (d definition) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(d.sql)))
}

// definitions returns what an installation has. Triggers come last, so that their locks on tables in use are brief.
func definitions(settings Settings, tables leadnews.Catalog) []definition {
	var all, triggers []definition
	for _, s := range subjects {
		if s.ofArticles() && !settings.HasArticles() {
			continue
		}
		var rendered strings.Builder
		if err := objectFiles.ExecuteTemplate(&rendered, path.Base(s.file)+".sql", settings); err != nil {
			panic(err) // the files are part of the program
		}
		for name, sql := range splitDefinitions(rendered.String()) {
			d := definition{subject: s, name: name, sql: sql}
			if strings.Contains(sql, "search_path FROM CURRENT") {
				d.tables = tables.NamedIn(rendered.String(), settings.Layout) // the functions that it calls have its path too
			}
			switch {
			case d.is("trigger"):
				triggers = append(triggers, d)
			case len(all) > 0 && all[len(all)-1].name == name:
				all[len(all)-1].sql += sql
			default:
				all = append(all, d)
			}
		}
	}
	return append(all, triggers...)
}

// splitDefinitions gives each definition from the comment above it, through its grants, to the next one.
func splitDefinitions(text string) iter.Seq2[string, string] {
	return func(yield func(name, sql string) bool) {
		var name string
		var start, comment, offset int // of the definition, of the comment above the line, and of the next line
		for line := range strings.Lines(text) {
			if header := creation.FindStringSubmatch(line); header != nil {
				if name != "" && !yield(name, text[start:comment]) {
					return
				}
				name, start = strings.ToLower(header[1]+header[2])+" "+header[3], comment
			}
			offset += len(line)
			if !strings.HasPrefix(line, "--") {
				comment = offset
			}
		}
		if name != "" {
			yield(name, text[start:])
		}
	}
}

// everyDefinition has the names of the definitions of all installations.
var everyDefinition = sync.OnceValue(func() []string {
	var names []string
	for _, d := range definitions(Settings{Layout: leadnews.Layout{Name: leadnews.AP}}, nil) {
		names = append(names, d.name)
	}
	return slices.Clip(names)
})
