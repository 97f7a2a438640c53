package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/presstime/presstime/pkg/pgtest"
)

// updateMount does as a kubelet: each file is a link through ..data, which is switched to a new folder.
func updateMount(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(version, name), []byte(text), 0o400))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")))
	must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}

// wantNoSecret is for tests whose secrets all have "hush" in them.
func wantNoSecret(t *testing.T, output string) {
	t.Helper()
	if strings.Contains(output, "hush") {
		t.Errorf("a secret was printed:\n%s", output)
	}
}

func TestARotatedDatabasePasswordNeedsNoRestart(t *testing.T) {
	t.Parallel()
	in, secrets, user := newInstallation(t), t.TempDir(), pgtest.UniqueName()
	in.grant()
	in.exec("CREATE USER " + user + " PASSWORD 'hush1' IN ROLE presstime_poller, presstime_api")
	store := func(password string) {
		url := strings.Replace(asRole(t, in.url, user), ":role@", ":"+password+"@", 1)
		updateMount(t, secrets, map[string]string{"url": url + "\n", "direct": "\uFEFF" + url + "\r\n"})
	}
	store("hush1")
	in.env = []string{"PRESSTIME_DATABASE_URL_FILE=" + secrets + "/url", "PRESSTIME_DIRECT_DATABASE_URL_FILE=" + secrets + "/direct"}
	in.configure("schedules: {direct: {cron: '@yearly', sql: SELECT 1, transaction: false}}")
	poller, api := in.startReplica("a"), in.startAPI()
	in.awaitPollers("a leader")

	// The kubelet takes up to a minute, so the server has the new password first.
	in.exec("ALTER USER " + user + " PASSWORD 'hush2'")
	in.exec(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = $1`, user)
	awaitOutput(t, poller.Process, "password authentication failed")
	awaitProbe(t, api.listen, "/readyz", http.StatusServiceUnavailable)
	awaitProbe(t, api.listen, "/healthz", http.StatusOK)
	awaitProbe(t, poller.listen, "/healthz", http.StatusOK)

	store("hush2")
	in.approve(1, 0)
	in.awaitPublished()
	in.exec(`SELECT presstime.trigger('direct')`)
	in.await("done", `SELECT outcome FROM presstime.history WHERE kind = 'schedule:direct'`)
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)
	api.send("GET /v1/articles", "").want(http.StatusOK, "Story 1")
	wantNoSecret(t, poller.Output()+api.Output())
}

func TestAPollerWatchesItsMountedFiles(t *testing.T) {
	t.Parallel()
	in, configMap, secrets := newInstallation(t), t.TempDir(), t.TempDir()
	in.exec(tasks)
	var key atomic.Pointer[string]
	sink := webhookSink(t, func(_ http.ResponseWriter, r *http.Request) { key.Store(new(r.Header.Get("Api-Key"))) })
	sinks := fmt.Sprintf("sinks:\n  %s, headers: {Api-Key: '${file:%s/key}'}}\n", strings.TrimSuffix(sink, "}"), secrets)
	wantKey := func(want string) {
		t.Helper()
		key.Store(nil)
		in.approve(1, 0)
		pgtest.Eventually(t, "a delivery", func() bool { return key.Load() != nil })
		if got := *key.Load(); got != want {
			t.Errorf("the receiver got the key %q, want %q", got, want)
		}
	}
	updateMount(t, secrets, map[string]string{"key": "hush1\n"})
	updateMount(t, configMap, map[string]string{"c.yaml": sinks + closing("first")})
	poller := in.startReplica("a", "--watch", "--config", configMap+"/c.yaml")
	wantKey("hush1")

	updateMount(t, secrets, map[string]string{"key": "hush2\n"})
	awaitOutput(t, poller.Process, "started=deliver:partner")
	wantKey("hush2")

	updateMount(t, configMap, map[string]string{"c.yaml": sinks + closing("second") + "shedules:"})
	awaitOutput(t, poller.Process, "the old one stays in force")
	wantText(t, poller.Output(), "c.yaml:5:1: unknown field")
	awaitSeries(t, poller.listen, "presstime_config_reload_failed 1")
	in.wantClosedAs("first")

	updateMount(t, configMap, map[string]string{"c.yaml": sinks + closing("second")})
	awaitSeries(t, poller.listen, "presstime_config_reload_failed 0")
	in.wantClosedAs("second")
	wantNoSecret(t, poller.Output()+in.value(`SELECT json_agg(k) FROM presstime.kind k`))
}

func TestAWatchedChangeBringsNoOtherDefinitionBack(t *testing.T) {
	t.Parallel()
	in, secrets := newOwnTables(t, tasks, ""), t.TempDir()
	sinks := fmt.Sprintf("sinks:\n  %s, headers: {Api-Key: '${file:%[2]s/key}', Region: '${file:%[2]s/region}'}}\n",
		strings.TrimSuffix(webhookSink(t, func(http.ResponseWriter, *http.Request) {}), "}"), secrets)
	updateMount(t, secrets, map[string]string{"key": "hush1", "region": "east"})
	leader := in.startWorker("a", sinks+closing("v1"))
	in.awaitPollers("a leader")
	behind := in.startWorker("b", sinks+closing("v1"), "--watch")
	in.awaitPollers("a leader, b standby")
	leader.reload(sinks + closing("v2"))
	must(t, leader.Stop())
	in.awaitPollers("b leader")
	const digest = `SELECT digest FROM presstime.kind WHERE kind = 'deadline:close'`
	v2 := in.value(digest)

	updateMount(t, secrets, map[string]string{"key": "hush2", "region": "west"})
	awaitOutput(t, behind.Process, "started=deliver:partner")
	in.expect(v2, digest)

	behind.reload(sinks + closing("v1")) // a hang-up is meant
	in.wantClosedAs("v1")

	const sinkDigest = `SELECT digest FROM presstime.kind WHERE kind = 'deliver:partner'`
	west := in.value(sinkDigest)
	updateMount(t, secrets, map[string]string{"key": "hush2", "region": "east"}) // what has changed may be a rollback
	in.await("true", `SELECT (`+sinkDigest+`) <> $1`, west)
}

func TestAPipeIsNotReadAgain(t *testing.T) {
	t.Parallel()
	for _, holds := range []string{"the configuration", "a value"} {
		t.Run(holds, func(t *testing.T) {
			in, pipe := newOwnTables(t, tasks, ""), filepath.Join(t.TempDir(), "pipe")
			must(t, syscall.Mkfifo(pipe, 0o600))
			config, piped := pipe, closing("v1")
			if holds == "a value" {
				config, piped = pipe+".yaml", "state = 'v1'"
				must(t, os.WriteFile(config, []byte(strings.Replace(closing("v1"), piped, `"${file:`+pipe+`}"`, 1)), 0o600))
			}
			go func() { _ = os.WriteFile(pipe, []byte(piped), 0o600) }()
			poller := in.startReplica("a", "--config", config)
			in.awaitPollers("a leader")
			must(t, poller.Signal(syscall.SIGHUP))
			awaitOutput(t, poller.Process, "can be read only once")
			in.wantClosedAs("v1")
		})
	}
}

func TestTheLastTokenCanBeRevoked(t *testing.T) {
	t.Parallel()
	in, secrets := newInstallation(t), t.TempDir()
	updateMount(t, secrets, map[string]string{"tokens": "ann:viewer:a-test-secret:hush1"})
	api := in.launchAPI("--api-tokens=", "--api-tokens-file", secrets+"/tokens")
	awaitProbe(t, api.listen, "/readyz", http.StatusOK)
	api.as("hush1", "GET /v1/status", "").want(http.StatusOK)

	updateMount(t, secrets, map[string]string{"tokens": "# ann:viewer:a-test-secret:hush1"})
	must(t, api.Signal(syscall.SIGHUP))
	awaitOutput(t, api.Process, "reloaded")
	restarted := in.launchAPI("--api-tokens=", "--api-tokens-file", secrets+"/tokens")
	awaitProbe(t, restarted.listen, "/readyz", http.StatusOK)
	for _, api := range []*apiServer{api, restarted} {
		awaitOutput(t, api.Process, "nobody can sign in")
		api.as("hush1", "GET /v1/status", "").want(http.StatusUnauthorized)
		api.send("GET /v1/articles", "").want(http.StatusOK)
		api.send("GET /signin", "").want(http.StatusOK)
	}
}

func TestTheAPIWatchesItsMountedFiles(t *testing.T) {
	t.Parallel()
	in, secrets, provider := newInstallation(t), t.TempDir(), startProvider(t)
	store := func(tokens, clientSecret string) {
		updateMount(t, secrets, map[string]string{"tokens": tokens, "client": clientSecret + "\n"})
	}
	store("ann:viewer:a-test-secret:hush1\r\n", provider.ClientSecret)
	in.env = append(in.env, "PRESSTIME_WATCH=true", "PRESSTIME_API_TOKENS_FILE="+secrets+"/tokens")
	api := provider.startAPI(in, "--oidc-client-secret=", "--oidc-client-secret-file", secrets+"/client")
	api.as("hush1", "GET /v1/status", "").want(http.StatusOK)
	person := &visitor{provider: provider}
	person.signIn(api, member("cy", "staff")).leadsTo("/")

	store("bo:viewr:a-test-secret:hush2", provider.ClientSecret)
	awaitOutput(t, api.Process, "the old one stays in force")
	wantText(t, api.Output(), "unknown role")
	awaitSeries(t, api.listen, "presstime_config_reload_failed 1")
	api.as("hush1", "GET /v1/status", "").want(http.StatusOK)

	store("bo:viewer:a-test-secret:hush2", provider.ClientSecret)
	awaitSeries(t, api.listen, "presstime_config_reload_failed 0")
	api.as("hush1", "GET /v1/status", "").want(http.StatusUnauthorized)
	api.as("hush2", "GET /v1/status", "").want(http.StatusOK)
	person.get(api, "/").want(http.StatusOK)

	store("bo:viewer:a-test-secret:hush2", "another-client-secret-hush")
	must(t, api.Signal(syscall.SIGHUP))
	pgtest.Eventually(t, "the sign-in to end", func() bool { return person.get(api, "/").status == http.StatusSeeOther })
	wantNoSecret(t, api.Output())
}

func TestAMistakeWithASecretsFileIsNamedAtTheStart(t *testing.T) {
	t.Parallel()
	empty := filepath.Join(t.TempDir(), "empty")
	must(t, os.WriteFile(empty, []byte("\n"), 0o600))
	for flag, command := range map[string][]string{
		"database-url":        {"poller", "status"},
		"direct-database-url": {"poller", "once"},
		"etcd-password":       {"poller", "run"},
		"api-tokens":          {"api"},
		"oidc-client-secret":  {"api"},
	} {
		variable := "PRESSTIME_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
		for want, env := range map[string][]string{
			"not both": {variable + "=hush", variable + "_FILE=" + empty},
			"--" + flag + "-file: " + empty + " is empty":      {variable + "_FILE=" + empty},
			"--" + flag + "-file must name a file that can be": {variable + "_FILE=postgres://u:hush@h/d"},
		} {
			output, code := finish(t, start(t, command[0], env, command[1:]...))
			if wantNoSecret(t, output); code == 0 || !strings.Contains(output, want) {
				t.Errorf("%s: exit code %d, and no %q in %s", env, code, want, output)
			}
		}
	}
}
