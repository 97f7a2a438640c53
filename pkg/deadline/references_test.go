package deadline

import "testing"

// newThreads has rows that refer to a parent, and a rule that deletes them in batches of 7.
func newThreads(t *testing.T, action, rows string) (*fixture, *Rule) {
	f := newFixture(t, "timestamptz")
	f.cfg.Set, f.cfg.Delete, f.cfg.Guard = "", true, new(false)
	f.exec(`ALTER TABLE task ADD parent int REFERENCES task ` + action + `;
	        INSERT INTO task (id, parent, due) SELECT id, parent, now() - interval '1 day' + age * interval '1 minute' FROM (` + rows + `) rows (id, parent, age)`)
	rule := f.rule()
	rule.fresh.init(rule, 7)
	return f, rule
}

func TestRowsThatReferToOneAnotherAllGoAtNoAttemptsCost(t *testing.T) {
	const chain = `SELECT i, nullif(i - 1, 0), i FROM generate_series(1, 50) i`
	for name, c := range map[string]struct{ action, rows string }{
		"a chain":                   {"", chain},
		"restricted":                {"ON DELETE RESTRICT", chain},
		"deferred":                  {"DEFERRABLE INITIALLY DEFERRED", chain},
		"a chain in no order":       {"", `SELECT i, nullif(i - 1, 0), i * 37 % 50 FROM generate_series(1, 50) i`},
		"a ring of several batches": {"", `SELECT i, i % 50 + 1, i FROM generate_series(1, 50) i`},
	} {
		t.Run(name, func(t *testing.T) {
			f, rule := newThreads(t, c.action, c.rows)
			if got, err := f.rest(rule); err != nil || got.Done != 50 || got.Failed != 0 {
				t.Errorf("it did %d and failed %d, %v", got.Done, got.Failed, err)
			}
			f.want("50", `SELECT count(*) FROM presstime.history WHERE attempts = 1`)
		})
	}
}

func TestAChainOfSeveralFullBatchesGoes(t *testing.T) {
	f, _ := newThreads(t, "", `SELECT i, nullif(i - 1, 0), i / 100.0 FROM generate_series(1, 4500) i`)
	f.exec(`CREATE INDEX ON task (parent)`)
	f.once(4500, 0)
}

func TestARowThatALaterOneHoldsIsChargedAndHoldsNoRing(t *testing.T) {
	f, rule := newThreads(t, "", `SELECT i, i % 10 + 1, i FROM generate_series(1, 10) i UNION ALL VALUES (11, NULL, 0), (12, 11, 5), (13, 12, 9999)`)
	if got, err := f.rest(rule); err != nil || got.Done != 10 || got.Failed != 2 {
		t.Errorf("it did %d and failed %d, %v", got.Done, got.Failed, err)
	}
	f.want("11 retrying 1; 12 retrying 1", troubles)

	f.exec(`DELETE FROM task WHERE id = 13; UPDATE presstime.failure SET next_attempt_at = now()`)
	f.once(2, 0)
	f.want("", troubles)
}
