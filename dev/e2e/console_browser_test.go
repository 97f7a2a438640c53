//go:build integration

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/presstime/presstime/pkg/pgtest"
)

// browser is a tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{os.Getenv("PRESSTIME_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("this test needs Chromium: put it on PATH, or its path in PRESSTIME_CHROMIUM")
	return ""
}

func startBrowser(t *testing.T, more ...chromedp.ExecAllocatorOption) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // as root, Chromium does not start with its sandbox
	bounded, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	allocator, stop := chromedp.NewExecAllocator(bounded, append(options, more...)...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// follow presses Enter on a control, as a keyboard's user does, and waits for the next page.
func (b browser) follow(selector chromedp.CSS) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.SendKeys(selector, kb.Enter))
	must(b.t, err)
}

// await waits for an expression to be true of the page, which is never reloaded for it.
func (b browser) await(expression string) {
	b.t.Helper()
	pgtest.Eventually(b.t, expression, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
		return err == nil && holds
	})
}

func (b browser) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.poller("migrate", "--timezone", "Asia/Shanghai")
	long := strings.Repeat("地铁十二号线明年三月开通试运营", 8) + strings.Repeat("W", 120)
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, title, publish_time)
	         VALUES (1302862387124125699, 1, 1, 4, $1, now() + '2 days'), (1, 77, 1, 4, $1, NULL)`, long)
	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, title) VALUES (2, 1, 1, 0, $1)`, long)
	in.exec(`SELECT presstime.create_release($1, now() + '2 days', '{2}')`, strings.Repeat("W", 200))
	api, b := in.startAPI(), startBrowser(t)
	site := "http://" + api.listen

	b.signIn(site, "operator")
	b.awaitText("h1", "No poller is at work")
	b.await(`document.cookie === "" && document.styleSheets[0].cssRules.length > 0`)
	in.startReplica("poller-0", "--max-attempts=1")
	b.awaitText("h1", "1 job needs attention")

	in.exec(`INSERT INTO wm_news (id, user_id, channel_id, status, title) VALUES (3, 1, 1, 4, $1)`, long)
	in.await("9", `SELECT status FROM wm_news WHERE id = 3`)
	in.exec(`DELETE FROM presstime.done WHERE key = '3'; UPDATE wm_news SET status = 4, content = 'Corrected' WHERE id = 3`)
	in.await("1", `SELECT count(*) FROM presstime.revision`)
	b.do(chromedp.EmulateViewport(360, 740))
	for _, page := range append(consolePages, "/news/3/revisions", "/news/new") {
		b.do(chromedp.Navigate(site + page))
		b.await(`document.documentElement.scrollWidth <= innerWidth`)
	}
	b.do(chromedp.ResetViewport(), chromedp.Navigate(site+"/calendar"))

	b.follow(`a[href="/news/1302862387124125699"]`)
	b.awaitText("#answer", "Scheduled")
	b.do(chromedp.SendKeys(chromedp.CSS("#reschedule summary"), kb.Enter))
	// A slow machine may let the time pass before the form arrives; the console then asks again.
	for ahead := 3; in.value(`SELECT count(*) FROM presstime.audit`) == "0"; ahead *= 2 {
		soon := in.value(`SELECT to_char(now() AT TIME ZONE 'Asia/Shanghai' + $1 * interval '1 second', 'YYYY-MM-DD"T"HH24:MI:SS')`, ahead)
		b.do(chromedp.SetValue(chromedp.ID("publish-time"), strings.TrimSuffix(soon, ":00")))
		b.follow(`button[value="reschedule"]`)
	}
	b.awaitText("#answer", "Readers can see this article")
	b.awaitText("#progress", "Rescheduled by on-call")
	b.awaitText("#progress", "Published by poller-0")

	b.follow(`nav a[href="/problems"]`)
	b.awaitText("#problems", "no row of ap_author has wm_user_id 77")
	api.as("editor", "POST /v1/authors", `{"userId": "77", "name": "Night desk"}`).want(201)
	b.follow(`button[name="key"][value="1"]`)
	b.awaitText("#problems", "Nothing is failing")
	in.awaitPublished()

	writeAndApprove(in, b, site)

	must(t, api.Stop())
	b.await(`!document.getElementById("stale").hidden`)
}

func TestTakeOutStandsForTheReleaseThatWasRead(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.addFive()
	in.exec(`UPDATE wm_news SET status = 1 WHERE id = 2; SELECT presstime.create_release('A', now() + '1 day', '{1, 2}')`)
	site, b := "http://"+in.startAPI().listen, startBrowser(t)
	b.signIn(site, "editor")
	b.do(chromedp.Navigate(site + "/releases/1"))

	in.exec(`SELECT presstime.move_release(1, now()), presstime.add_to_release(1, '{3}', '{}')`)
	b.awaitText("#members", "Part 3")
	b.follow(`button[name="news"][value="2"]`)
	b.awaitText("main", "so nothing was done")
	in.expect("3", `SELECT members FROM presstime.releases`)

	b.follow(`button[name="news"][value="2"]`)
	b.awaitText("#notice", "Taken out of the release")
}

// writeAndApprove takes an article from the editor's form to approval, past an ended sign-in and a colleague's edit.
func writeAndApprove(in *installation, b browser, site string) {
	b.do(chromedp.Navigate(site+"/news/new"), chromedp.SendKeys(chromedp.ID("title"), "Tide tables"),
		chromedp.SendKeys(chromedp.ID("body"), "High at six.\n\n![](/static/icon.svg)"),
		chromedp.SendKeys(chromedp.ID("userId"), "City"), chromedp.SendKeys(chromedp.ID("channelId"), "City"))
	b.await(`(fetch("/signout", {method: "POST"}).then(() => window.out = true), window.out === true)`)
	b.follow("#title")
	b.do(chromedp.SendKeys(chromedp.ID("token"), "a-test-secret:editor"))
	b.follow("#token")
	b.awaitText("#content", "High at six.")
	id := in.value(`SELECT id FROM wm_news WHERE title = 'Tide tables'`)

	b.follow(`button[value="submit"]`)
	in.exec(`UPDATE wm_news SET content = replace(content, 'six', 'seven') WHERE id = $1`, id)
	b.awaitText("#content", "High at seven.")
	b.await(`!document.getElementById("changed").hidden`)
	b.follow(`button[value="approve"]`)
	b.awaitText(".since del", "six")
	in.expect("1", `SELECT status FROM wm_news WHERE id = `+id)

	in.exec(`UPDATE presstime.kind SET design = $1 WHERE kind = 'publish'`,
		`{"name": "t", "template": "<title>{{.Title}}</title><script>document.title = 'ran'</script><img src='{{.Image}}'>"}`)
	b.do(chromedp.Navigate(site + "/news/" + id + "/preview"))
	b.await(`document.title === "Tide tables" && origin === "null" && document.images[0].complete && document.images[0].naturalWidth > 0`)
	b.do(chromedp.Navigate(site))
}
