//go:build compat

package e2e

import "testing"

func TestMigrateAloneStopsTheLeaksOfTheLastRelease(t *testing.T) {
	t.Parallel()
	in := newEmptyInstallation(t)
	in.releasedPoller(version18, "migrate")
	urls := in.grantWith(version18.path(t, "sql/grants.sql"))
	in.addDesk()
	in.plantMarkers(func(args ...string) string {
		output, _ := finish(t, in.startReleased(version18, args...))
		return output
	})
	in.exec(`INSERT INTO presstime.preview_link (news_id, secret, created_by, expires_at, publishes) VALUES (3, 's', 'city-desk', now() + '1 day', 0)`)
	wantText(t, readEverything(t, urls["reader"], ""), "MARKER-embargoed", "MARKER-draft", "MARKER-release", "MARKER-refused", "MARKER-answer")

	in.poller("migrate")
	in.wantMarkersWithheld(urls)
	in.startAPIWith(urls["api"], apiTokens).as("editor", "GET /v1/news/3/preview-links", "").want(200, "/preview/1.")
	in.expect("1", `SELECT count(maker) FROM presstime.preview_link`)
}
