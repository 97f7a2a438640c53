//go:build integration

package e2e

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

const mysqlPassword = "p@ss:&/word"

// debianProgram finds a program of a Debian package, also in /usr/sbin, which is not on every user's PATH.
func debianProgram(t *testing.T, name, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed; on Debian: apt-get install %s", name, debianPackage)
	return ""
}

// startMariaDB serves testdata/leadnews_mysql.sql, and returns the URL of a user who may read it.
func startMariaDB(t *testing.T) string {
	t.Helper()
	dir, err := pgtest.NewTempDir() // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { _ = dir.Remove() })
	address, socket := freeAddr(t), "--socket="+filepath.Join(dir.Path, "socket")
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	server := func(name string, args ...string) pgtest.Command {
		common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir.Path, "data"), "--tmpdir=" + dir.Path, "--innodb-log-file-size=4M"}
		if os.Geteuid() == 0 {
			common = append(common, "--user=root") // it runs as root only when told to
		}
		return pgtest.Command{Path: debianProgram(t, name, "mariadb-server"), Args: append(common, args...)}
	}

	admin, err := user.Current() // who needs no password through the socket
	must(t, err)
	runToEnd(t, server("mariadb-install-db", "--skip-test-db", "--auth-root-socket-user="+admin.Username))
	process, err := server("mariadbd", "--bind-address="+host, "--port="+port, socket, "--skip-name-resolve").Start()
	must(t, err)
	t.Cleanup(func() {
		_ = process.Signal(os.Kill)
		<-process.Done()
		if t.Failed() {
			t.Logf("mariadbd:\n%s", process.Output())
		}
	})
	awaitOutput(t, process, "ready for connections")

	statements := readFile(t, "testdata/leadnews_mysql.sql") +
		fmt.Sprintf("CREATE USER reader@'%s' IDENTIFIED BY '%s'; GRANT SELECT ON *.* TO reader@'%[1]s'", host, mysqlPassword)
	runToEnd(t, pgtest.Command{
		Path: debianProgram(t, "mariadb", "mariadb-server"),
		Args: []string{"--no-defaults", socket, "--user=" + admin.Username, "--default-character-set=utf8mb4", "--execute", statements},
	})
	return "mysql://reader@" + address
}

// mysqlImport is an empty database that pgloader is to fill.
type mysqlImport struct {
	*installation

	mysqlURL, postgresURL, postgresPassword string
}

func newMySQLImport(t *testing.T, mysqlURL string) mysqlImport {
	t.Helper()
	in := newEmptyInstallation(t)
	// Left alone, pgloader reads times in the zone of the server, which is that of this machine.
	in.exec("ALTER DATABASE " + in.value("SELECT current_database()") + " SET timezone = 'UTC'")
	u, err := url.Parse(in.url)
	must(t, err)
	password, _ := u.User.Password()
	u.Scheme, u.User = "postgresql", url.User(u.User.Username())
	return mysqlImport{in, mysqlURL, u.String(), password}
}

func (m mysqlImport) pgloader(args ...string) {
	m.t.Helper()
	output := runToEnd(m.t, pgtest.Command{
		Path: debianProgram(m.t, "pgloader", "pgloader"),
		Args: append([]string{"--root-dir", m.t.TempDir()}, args...),
		Env: []string{
			"MYSQL_URL=" + m.mysqlURL, "MYSQL_PWD=" + mysqlPassword, "POSTGRES_URL=" + m.postgresURL, "PGPASSWORD=" + m.postgresPassword,
			"TZ=America/New_York", // which must make no difference
		},
	})
	if strings.Contains(output, " ERROR ") { // the exit code does not tell
		m.t.Fatalf("pgloader:\n%s", output)
	}
	m.connect(m.url) // for the search path that it has set
}

// The ferry's news has three covers, and was published at 07:30 on 5 March in Shanghai.
const ferryCoversAndTimes = `
	SELECT concat_ws(' ', n.type, a.layout, n.publish_time AT TIME ZONE 'UTC', a.publish_time AT TIME ZONE 'UTC')
	FROM wm_news n JOIN ap_article a ON a.id = n.article_id WHERE a.id = 1765000000000000101`

func TestLeadnewsComesFromMySQL(t *testing.T) {
	t.Parallel()
	mysqlURL := startMariaDB(t)

	t.Run("the recipe keeps every value", func(t *testing.T) {
		in := newMySQLImport(t, mysqlURL)
		in.pgloader("../../sql/examples/leadnews.load")
		in.expect("3 3 2024-03-04 23:30:00 2024-03-04 23:30:00", ferryCoversAndTimes)
		in.expect(`[{"type":"text","value":"清晨七点半启航。🚢"}]`, "SELECT content FROM ap_article_content WHERE article_id = 1765000000000000101")

		wantText(t, in.poller("migrate", "--timezone", "Asia/Shanghai"), "layout", " wm")
		in.poller("check")
		in.exec("UPDATE wm_news SET status = 4, title = 'Fog until two' WHERE id = 2")
		in.poller("once")
		in.expect("5 scheduled", "SELECT string_agg(key || ' ' || state, ', ') FROM presstime.jobs")
		for id, want := range map[string]string{
			"2": "Fog until two|502|Weather desk|0|杂谈|1|2024-07-01 15:45:00", // keeps the name of a missing channel
			"3": "灯塔重新开放|501|码头记者|1|港口|3|2024-08-09 22:00:00",
			"4": "A dry week|502|Weather desk|0|no channel|0|2024-08-11 04:00:00",
		} {
			in.expect(want, `
				SELECT concat_ws('|', a.title, a.author_id, a.author_name, a.channel_id, coalesce(a.channel_name, 'no channel'), a.layout,
				                 a.publish_time AT TIME ZONE 'UTC')
				FROM wm_news n JOIN ap_article a ON a.id = n.article_id WHERE n.status = 9 AND n.id = `+id)
		}
		in.expect("4", "SELECT count(*) FROM ap_article")
		in.expect("", "SELECT string_agg(relname, ' ') FROM pg_class WHERE relname IN ('ap_author', 'ap_channel')")
	})

	t.Run("the defaults lose covers and move times", func(t *testing.T) {
		in := newMySQLImport(t, mysqlURL)
		in.pgloader(mysqlURL+"/leadnews_wemedia", in.postgresURL)
		in.pgloader(mysqlURL+"/leadnews_article", in.postgresURL)
		in.expect("t t 2024-03-05 07:30:00 2024-03-05 07:30:00", ferryCoversAndTimes)

		output := in.refused("check", "--timezone", "Asia/Shanghai")
		for _, column := range []string{"wm_news.type", "ap_article.layout"} {
			_, rest, _ := strings.Cut(output, column+" is boolean")
			if line, _, _ := strings.Cut(rest, "\n"); !strings.Contains(line, "has lost values") {
				t.Errorf("check does not say that %s is boolean and has lost values:\n%s", column, output)
			}
		}
	})
}
