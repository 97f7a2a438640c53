package main

import (
	"maps"
	"net/url"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestThiefStealsOnlyTheReplyToAWantedWriteThatCommitted(t *testing.T) {
	address, err := url.Parse(pgtest.EmptyURL(t))
	must(t, err)
	thief := newReplyThief(&troubles{})
	t.Cleanup(func() { must(t, thief.close()) })
	address.Host, err = thief.listen("a", address.Host)
	must(t, err)
	db := pgtest.Open(t, address.String())
	pgtest.Exec(t, db, `CREATE TABLE written (kind text)`)
	write := func(kind string) string {
		return `INSERT INTO written VALUES ('` + kind + `'); DO $$ BEGIN RAISE NOTICE 'chaos wrote ` + kind + `.'; END $$;`
	}

	thief.want(hangUp, "publish")
	pgtest.Exec(t, db, write("takedown"))
	if _, err := db.Exec(write("publish") + `SELECT 1 / 0`); err == nil {
		t.Error("the error of a write that rolled back did not arrive")
	}
	if loot := thief.loot(); len(loot) > 0 {
		t.Fatalf("it stole %v", loot)
	}

	// On one connection the pool cannot hide the loss by sending the statement again.
	conn, err := db.Conn(t.Context())
	must(t, err)
	if _, err := conn.ExecContext(t.Context(), write("publish")); err == nil {
		t.Error("the reply arrived")
	}
	pgtest.Want(t, db, 1, `SELECT count(*) FROM written WHERE kind = 'publish'`)
	if got, want := thief.loot(), (map[string]int{"publish": 1}); !maps.Equal(got, want) {
		t.Errorf("it stole %v, want %v", got, want)
	}
}
