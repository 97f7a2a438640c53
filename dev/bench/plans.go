package main

import (
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/lib/pq"
)

//go:embed plans.sql
var plansSQL string

// trick matches what is in a statement only to steer the planner.
var trick = regexp.MustCompile(`OFFSET 0|SET enable_\w+ TO '?off'?|SET LOCAL (enable_\w+ = off|plan_cache_mode = force_custom_plan);`)

// measurePlans takes out each trick in turn, and prints what the operations that pass through it read with and without it. It counts
// blocks and rows, which no load on the machine changes. A trick that shows no worth stays out, so of two that do the same job one is kept.
func measurePlans(b *bench) {
	b.settings = []string{"autovacuum=off", "jit=off", "fsync=off"}
	p := newPlanLab(b)
	for _, op := range operations {
		fmt.Printf("  %-26s", op.name)
		for _, s := range p.large {
			fmt.Printf("  %s: %-27s", s.statistics, s.read(op, p.whole))
		}
		fmt.Println()
	}

	current := slices.Clone(p.whole)
	kept, spare := 0, 0
	for _, sort := range []string{"OFFSET", "SET"} {
		for i, source := range p.whole {
			for _, at := range trick.FindAllStringIndex(source.text, -1) {
				if text := source.text[at[0]:at[1]]; strings.HasPrefix(text, sort) {
					without := slices.Clone(current)
					without[i].text = current[i].text[:at[0]] + strings.Repeat(" ", len(text)) + current[i].text[at[1]:]
					worth := p.worth(source.name, without)
					if worth == "" {
						current, worth, spare = without, "NO WORTH", spare+1
					} else {
						kept++
					}
					fmt.Printf("  %s, line %d, %s: %s\n", source.name, strings.Count(source.text[:at[0]], "\n")+1, text, worth)
				}
			}
		}
	}
	note("tricks that show their worth", float64(kept), "")
	note("tricks that show none", float64(spare), "")
}

// source is the definition of a function or view, a file of SQL, or the statement of an operation.
type source struct {
	name, text   string
	isDefinition bool
}

func textOf(name string, sources []source) string {
	if i := slices.IndexFunc(sources, func(s source) bool { return s.name == name && !s.isDefinition }); i >= 0 {
		return sources[i].text
	}
	return ""
}

type planLab struct {
	*bench
	whole []source           // with every trick
	large []*planSession     // the same rows, with three sorts of statistics
	grown map[string][]reads // what grow gave with every trick
}

const fewRows = 40

func newPlanLab(b *bench) *planLab {
	fresh, small, idle := b.newPlanSession("analysed"), b.newPlanSession("analysed when small"), b.newPlanSession("analysed when idle")
	p := &planLab{bench: b, large: []*planSession{fresh, small, idle}, grown: map[string][]reads{}}
	n := max(b.rows(100_000), 10_000)
	fresh.fill(1, n)
	fresh.run("VACUUM ANALYZE")

	small.fill(1, fewRows)
	small.run("ANALYZE")
	small.fill(fewRows+1, n)

	idle.fill(n/2+1, n)
	idle.run(`UPDATE wm_news SET status = 9 WHERE status <> 9;
	          TRUNCATE presstime.failure, presstime.takedown, presstime.delivery, presstime.in_review, presstime.correction, presstime.release CASCADE`)
	idle.run("VACUUM ANALYZE")
	idle.fill(1, n/2)

	rows := must(fresh.conn.QueryContext(b.ctx, `
		SELECT proname, pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'presstime'::regnamespace 
		  AND prosrc NOT LIKE '%rule ->%' AND proname NOT IN ('look', 'has_fired') -- the tests of pkg/deadline count the rows that these read
		UNION ALL
		SELECT relname, concat('CREATE OR REPLACE VIEW ', oid::regclass, ' WITH (' || reloptions[1] || ')', ' AS ', pg_get_viewdef(oid))
		FROM pg_class WHERE relnamespace = 'presstime'::regnamespace AND relkind = 'v' ORDER BY 1`))
	defer rows.Close()
	for rows.Next() {
		s := source{isDefinition: true}
		check(rows.Scan(&s.name, &s.text))
		if trick.MatchString(s.text) {
			p.whole = append(p.whole, s)
		}
	}
	check(rows.Err())
	for _, op := range operations {
		for file := range strings.FieldsSeq(op.files) {
			if textOf(file, p.whole) == "" {
				p.whole = append(p.whole, source{name: file, text: string(must(os.ReadFile("../../" + file)))})
			}
		}
		p.whole = append(p.whole, source{name: op.name, text: op.statement})
	}
	return p
}

// worth says where an operation reads more without a trick of this source, or nothing.
func (p *planLab) worth(name string, without []source) string {
	ops := slices.DeleteFunc(slices.Clone(operations), func(op operation) bool {
		return op.name != name && !slices.Contains(strings.Fields(op.through+" "+op.files), name)
	})
	if len(ops) == 0 {
		log.Fatalf("no operation passes through %s", name)
	}
	for _, s := range p.large {
		for _, op := range ops {
			if with, got := s.read(op, p.whole), s.read(op, without); got.exceeds(with) {
				return fmt.Sprintf("%s, %s: %s, and without it %s", op.name, s.statistics, with, got)
			}
		}
	}
	for _, analysed := range []int{0, 1, fewRows} {
		key := fmt.Sprint(ops, analysed)
		if p.grown[key] == nil {
			p.grown[key] = p.grow(analysed, ops, p.whole)
		}
		for i, got := range p.grow(analysed, ops, without) {
			if with := p.grown[key][i]; got.exceeds(with) {
				return fmt.Sprintf("%s, grown from %d rows: %s, and without it %s", ops[i%len(ops)].name, analysed, with, got)
			}
		}
	}
	return ""
}

// grow has a session keep its plans while the tables grow from the rows that were analysed: first by too little for outgrew_statistics, and then by more.
func (p *planLab) grow(analysed int, ops []operation, sources []source) (got []reads) {
	s := p.newPlanSession("grown")
	defer s.drop()
	defer s.conn.Close()
	s.fill(1, analysed)
	s.run("ANALYZE")
	s.fill(analysed+1, fewRows)
	for _, op := range ops {
		for range 3 { // PostgreSQL keeps a plan from the sixth run on
			s.read(op, sources)
		}
	}
	for _, ids := range [][2]int{{fewRows + 1, 3000}, {3001, 10_000}} {
		s.fill(ids[0], ids[1])
		for _, op := range ops {
			got = append(got, s.read(op, sources))
		}
	}
	return got
}

type reads struct{ blocks, rows float64 }

func (r reads) String() string { return fmt.Sprintf("%.0f blocks, %.0f rows", r.blocks, r.rows) }

func (r reads) exceeds(base reads) bool {
	return r.blocks > 1.2*base.blocks+10 || r.rows > 1.2*base.rows+500
}

// planSession is one connection to a database of its own.
type planSession struct {
	*site
	statistics string
	conn       *sql.Conn
	installed  map[string]string
}

func (b *bench) newPlanSession(statistics string) *planSession {
	s := b.newSite()
	s.exec(`CREATE INDEX ON wm_news (channel_id, id); CREATE INDEX ON ap_article_config (is_delete, article_id, is_down)`) // an application's own
	conn := must(s.db.Conn(b.ctx))
	b.cleanup(func() { _ = conn.Close() }) // most are closed already
	return &planSession{s, statistics, conn, map[string]string{}}
}

func (s *planSession) run(sql string) { must(s.conn.ExecContext(s.ctx, sql)) }

// fill does not use the session, whose plans a temporary table would undo.
func (s *planSession) fill(from, to int) {
	s.exec(strings.NewReplacer("$1", strconv.Itoa(from), "$2", strconv.Itoa(to)).Replace(plansSQL))
}

// read runs an operation twice and undoes it. The second run counts. One that does not end has read infinitely much.
func (s *planSession) read(op operation, sources []source) (r reads) {
	for _, source := range sources {
		if source.isDefinition && s.installed[source.name] != source.text {
			s.run(source.text)
			s.installed[source.name] = source.text
		}
	}
	statement := op.sql(sources)
	for range 2 {
		s.run("BEGIN; SET LOCAL statement_timeout = '20s'")
		before := s.counters()
		_, err := s.conn.ExecContext(s.ctx, statement+"\n; SET CONSTRAINTS ALL IMMEDIATE")
		if failure, ok := errors.AsType[*pq.Error](err); ok && failure.Code == "57014" {
			s.run("ROLLBACK")
			return reads{math.Inf(1), math.Inf(1)}
		} else if err != nil {
			log.Fatalf("%s: %v", op.name, err)
		}
		after := s.counters()
		s.run("ROLLBACK")
		r = reads{after.blocks - before.blocks, after.rows - before.rows}
	}
	return r
}

func (s *planSession) counters() (r reads) {
	check(s.conn.QueryRowContext(s.ctx, `SELECT sum(pg_stat_get_xact_blocks_fetched(oid)), sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
		WHERE relnamespace IN ('public'::regnamespace, 'presstime'::regnamespace)`).Scan(&r.blocks, &r.rows))
	return r
}

// operation is something that the programs or the application do. Its statement follows the text of its files, and all is a template over data.
type operation struct {
	name      string
	through   string // the functions and views with tricks that it passes through
	files     string
	statement string
	data      any
	arguments []string // each parameter, such as $1, and then its value
}

func (op operation) sql(sources []source) string {
	var text string
	for file := range strings.FieldsSeq(op.files) {
		text += textOf(file, sources)
	}
	var rendered strings.Builder
	check(template.Must(template.New("").Funcs(template.FuncMap{
		"quote": pq.QuoteLiteral, "quoteAll": pq.QuoteLiteral, "interval": func(d string) string { return "interval " + pq.QuoteLiteral(d) },
	}).Parse(text+textOf(op.name, sources))).Execute(&rendered, op.data))
	return strings.NewReplacer(op.arguments...).Replace(rendered.String())
}
