package pg_test

import (
	"context"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pg"
	"github.com/presstime/presstime/pkg/pgtest"
)

func TestABadURLIsExplainedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]string{
		"":                                                           "is missing",
		"mysql://u:sesame@127.0.0.1/db":                              "must have the form",
		"host=127.0.0.1 password=sesame":                             "must have the form",
		"postgres://u:open/sesame@127.0.0.1/db":                      "percent-encoded",
		"postgres://u:4711/sesame@127.0.0.1/db":                      "percent-encoded",
		"postgres://u:4711#sesame@127.0.0.1/db":                      "percent-encoded",
		"postgres://u:4711?sesame@127.0.0.1/db":                      "percent-encoded",
		"postgres://u:4711/a?sesame@127.0.0.1/db":                    "percent-encoded",
		"postgres://u:a@sesame?b=c@127.0.0.1/db":                     "percent-encoded",
		"postgres://u:a@sesame/b@127.0.0.1/db":                       "percent-encoded",
		"postgres://u:sesame%zz@127.0.0.1/db":                        "percent-encoded",
		"postgres://u:open sesame@127.0.0.1/db":                      "percent-encoded",
		"postgres://127.0.0.1/db?password=open#sesame":               "percent-encoded",
		"postgres://u:sesame@127.0.0.1:port/db":                      "cannot be read",
		"postgres://u:sesame@127.0.0.1:1,127.0.0.1:2/db":             "several hosts",
		"postgres://u:sesame@127.0.0.1/db?keepalives=1":              "keepalives",
		"postgres://u:sesame@127.0.0.1/db?channel_binding=require":   `"channel_binding", which the driver does not know: remove it, and write sslmode=verify-full`,
		"postgres://u:sesame@127.0.0.1/db?pgbouncer=true&schema=app": `a pooler needs no setting); and "schema", which the driver does not know: write search_path=app`,
		"postgres://u:sesame@127.0.0.1/db?currentSchema=app":         "search_path=app",
		"postgres://u:sesame@127.0.0.1/db?sslmode=sometimes":         "sslmode",
		"postgres://u:sesame@127.0.0.1/db?connect_timeout=a%20while": "connect_timeout",
	} {
		_, err := pg.Open(raw)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want %q and no password", raw, err, want)
		}
	}
}

func TestAwkwardPasswordsLogIn(t *testing.T) {
	t.Parallel()
	adminURL := pgtest.EmptyURL(t)
	admin := pgtest.Open(t, adminURL)
	u, err := url.Parse(adminURL)
	must(t, err)
	rest := "@" + u.Host + u.RequestURI()
	for password, typed := range map[string]string{
		"open@sesame":     "open@sesame",
		`a/b#c?d%e 'f'\g`: "a%2Fb%23c%3Fd%25e%20%27f%27%5Cg",
		"芝麻":              url.QueryEscape("芝麻"),
	} {
		role := pgtest.UniqueName()
		pgtest.Exec(t, admin, "CREATE ROLE "+role+" LOGIN PASSWORD $p$"+password+"$p$")
		pgtest.Want(t, pgtest.Open(t, " postgres://"+role+":"+typed+rest+"\n"), role, "SELECT current_user")

		err := pgtest.Open(t, "postgres://"+role+":wrong@sesame"+rest).PingContext(t.Context())
		wantError(t, err, "check the user and password")
		if strings.Contains(err.Error(), "sesame") {
			t.Errorf("the password shows: %v", err)
		}
	}
}

func throughProxy(t *testing.T) (*pg.DB, *pgtest.Proxy) {
	t.Helper()
	proxy, err := pgtest.NewProxy(pgtest.Server(t).Addr())
	must(t, err)
	t.Cleanup(proxy.Close)
	return pgtest.Open(t, proxy.Reroute(pgtest.EmptyURL(t))), proxy
}

func TestAContextEndsEveryCallOnASilentConnection(t *testing.T) {
	t.Parallel()
	type call func(ctx context.Context, db *pg.DB, silence func()) error
	after := func(use func(context.Context, *pg.DB) error) call {
		return func(ctx context.Context, db *pg.DB, silence func()) error {
			silence()
			return use(ctx, db)
		}
	}
	for name, call := range map[string]call{
		"connect": after(func(ctx context.Context, db *pg.DB) error {
			db.SetMaxIdleConns(0)
			return db.PingContext(ctx)
		}),
		"ping": after(func(ctx context.Context, db *pg.DB) error { return db.PingContext(ctx) }),
		"exec": after(func(ctx context.Context, db *pg.DB) error {
			_, err := db.ExecContext(ctx, "SELECT 1")
			return err
		}),
		"query": after(func(ctx context.Context, db *pg.DB) error {
			return db.GetContext(ctx, new(int), "SELECT $1::int", 1)
		}),
		"begin": after(func(ctx context.Context, db *pg.DB) error {
			_, err := db.BeginTx(ctx, nil)
			return err
		}),
		"commit": func(ctx context.Context, db *pg.DB, silence func()) error {
			tx, err := db.BeginTx(ctx, nil)
			if err != nil {
				return nil
			}
			silence()
			return tx.Commit()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, proxy := throughProxy(t)
			must(t, db.PingContext(t.Context()))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ended := make(chan error, 1)
			go func() {
				ended <- call(ctx, db, func() {
					proxy.Silence()
					time.AfterFunc(200*time.Millisecond, cancel)
				})
			}()
			select {
			case err := <-ended:
				wantError(t, err)
			case <-time.After(30 * time.Second):
				t.Fatal("the call still hangs")
			}
			proxy.Restore()
			pgtest.Want(t, db, 7, "SELECT 7")
		})
	}
}

func TestClosingGivesACancelRequestTimeToBeAnswered(t *testing.T) {
	t.Parallel()
	db, proxy := throughProxy(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	const query = "SELECT pg_sleep(20) AS to_be_cancelled"
	ended := make(chan error, 1)
	go func() {
		_, err := db.ExecContext(ctx, query)
		ended <- err
	}()
	pgtest.Eventually(t, "the query runs", func() bool {
		return pgtest.Get[bool](t, db, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND query = $1)", query)
	})
	proxy.Silence()
	cancel()
	wantError(t, <-ended)

	start := time.Now()
	must(t, db.Close())
	if waited := time.Since(start); waited < time.Second {
		t.Errorf("an unanswered request was given %s, want a second", waited)
	}
}

func TestThePoolRecoversFromAnErrorFollowedByAClosedSocket(t *testing.T) {
	t.Parallel()
	db := pgtest.Open(t, pgtest.EmptyURL(t))
	db.SetMaxOpenConns(1)
	for _, args := range [][]any{nil, {1}} {
		query := "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)"
		if args != nil {
			query += ", $1::int"
		}
		_, err := db.ExecContext(t.Context(), query, args...)
		wantError(t, err)
		pgtest.Want(t, db, 7, "SELECT 7")
		wantError(t, db.SelectContext(t.Context(), new([]struct{}), query, args...))
		pgtest.Want(t, db, 7, "SELECT 7")
	}
}

func TestAConnectionToADemotedPrimaryIsRetired(t *testing.T) {
	t.Parallel()
	db := pgtest.Open(t, pgtest.EmptyURL(t))
	db.SetMaxOpenConns(1)
	pgtest.Exec(t, db, "CREATE TABLE note (n int)")
	for name, write := range map[string]func() error{
		"exec": func() error {
			_, err := db.ExecContext(t.Context(), "INSERT INTO note VALUES (1)")
			return err
		},
		"query": func() error {
			return db.GetContext(t.Context(), new(int), "INSERT INTO note VALUES ($1) RETURNING n", 1)
		},
		"script": func() error {
			_, err := pg.Select[int](t.Context(), db, pg.Limits{}, pg.NewScript[int]("INSERT INTO note VALUES ({{.}}) RETURNING n"), 1)
			return err
		},
	} {
		// This session alone turns read-only, as a new one would reach the new primary.
		pgtest.Exec(t, db, "SET default_transaction_read_only = on")
		if err := write(); pg.Code(err) != "25006" {
			t.Errorf("%s: got %v, want a read-only error", name, err)
		}
		if err := write(); err != nil {
			t.Errorf("%s kept the read-only connection: %v", name, err)
		}
	}
}

func TestAnyTextCanBeStored(t *testing.T) {
	t.Parallel()
	db := pgtest.Open(t, pgtest.EmptyURL(t))
	pgtest.Exec(t, db, "CREATE TABLE note (message text)")
	script := pg.NewScript[string]("INSERT INTO note VALUES ({{quote .}}) RETURNING message")
	for text, want := range map[string]string{
		"a\x00b":                  "a\uFFFDb",
		"a\xff\xfeb":              "a\uFFFDb",
		`it's \ $1 "中文"`:          `it's \ $1 "中文"`,
		strings.Repeat("中", 1000): strings.Repeat("中", 666) + "\uFFFD…",
	} {
		pgtest.Want(t, db, want, "INSERT INTO note VALUES ($1) RETURNING message", pg.Text(text))
		if got, err := pg.Select[string](t.Context(), db, pg.Limits{}, script, pg.Text(text)); err != nil || got[0] != want {
			t.Errorf("%q in a script: got %q, %v", text, got, err)
		}
	}
}

func TestAnErrorTooLongForTheDriverSpoilsNoLaterStatement(t *testing.T) {
	t.Parallel()
	db, _ := pgtest.New(t)
	db.SetMaxOpenConns(1)
	var numbers []int
	if err := db.SelectContext(t.Context(), &numbers, `SELECT repeat('x', 40000)::int`); pg.Classify(err) != pg.BadRow {
		t.Errorf("got %v", err)
	}
	pgtest.Want(t, db, 1, `SELECT 1`)
	if err := db.SelectContext(t.Context(), &numbers, `SELECT repeat(CASE i WHEN 1 THEN '0' ELSE 'x' END, 40000)::int FROM generate_series(1, 2) i`); pg.Classify(err) != pg.BadRow {
		t.Errorf("for the second row, got %v", err)
	}
	pgtest.Want(t, db, 1, `SELECT 1`)
}
