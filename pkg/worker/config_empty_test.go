package worker

import (
	"strings"
	"testing"
)

func TestAnEmptyWhereIsRefusedHoweverItIsWritten(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("BLANK", " \n")
	for _, written := range []string{"", "~", "null", "# open", `""`, "' \t'", "|", "${EMPTY}", `"${EMPTY} ${BLANK}"`} {
		_, err := loadSinks(t, "deadlines:\n  a:\n    where: "+written+"\n    delete: true\n")
		if err == nil || !strings.Contains(err.Error(), "c.yaml:3:5: deadlines.a.where: is empty") {
			t.Errorf("%q: %v", written, err)
		}
	}
}

func TestAnEmptyKeyIsRefusedWhereverItIs(t *testing.T) {
	t.Setenv("EMPTY", "")
	for text, want := range map[string]string{
		`console_url:`:                                                 `1:1: console_url: is empty`,
		`schedules: {a: {sql: "${EMPTY}"}}`:                            `schedules.a.sql: is empty`,
		`schedules: {a: {transaction: }}`:                              `schedules.a.transaction: is empty`,
		`deadlines: {a: {data: []}}`:                                   `deadlines.a.data: is empty`,
		`deadlines: {a: {key: [id, ""]}}`:                              `deadlines.a.key: has an empty item`,
		`deadlines: {a: {<<: {where: ""}}}`:                            `1:22: deadlines.a.where: is empty`,
		`deadlines: {a: &a {where: x}, b: {<<: *a, where: }}`:          `deadlines.b.where: is empty`,
		`deadlines: {a: {wher: ""}}`:                                   `unknown field "wher"`,
		`sinks: {a: {type: webhook, secret: "${EMPTY}"}}`:              `sinks.a.secret: is empty`,
		`sinks: {a: {type: webhook, secret: []}}`:                      `sinks.a.secret: is empty`,
		`sinks: {a: {type: webhook, format: feishu, secret: null}}`:    `sinks.a.secret: is empty`,
		`sinks: {a: {type: webhook, events: [a, ~]}}`:                  `sinks.a.events: has an empty item`,
		`sinks: {a: {type: webhook, headers: {password: ""}}}`:         `sinks.a.headers.password: is empty`,
		`sinks: {a: {type: pages, s3: {prefix: "${EMPTY}"}}}`:          `sinks.a.s3.prefix: is empty`,
		"sinks:\n  a:\n    type: search\n    password: #abc":           `4:5: sinks.a.password: is empty`,
		`sinks: {a: {type: mail, password: &none "", subject: *none}}`: `sinks.a.subject: is empty`,
	} {
		if _, err := loadSinks(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestSomeKeysMayBeEmpty(t *testing.T) {
	t.Setenv("EMPTY", "")
	cfg, err := loadSinks(t, `
sinks:
  search: {type: search, url: "http://h", username: "${EMPTY}", password: "${EMPTY}", api_key: ""}
  site: {type: pages, s3: {endpoint: "http://h", bucket: news, access_key: a, secret_key: b, addressing: ""}}
  hook:
    type: webhook
    url: http://h
    headers:
deadlines:
  a: {<<: {where: ""}, where: open}
`)
	if err != nil {
		t.Fatal(err)
	}
	if got := cfg.Sinks.Sinks["search"].search; got.Username+got.Password+got.APIKey != "" {
		t.Errorf("the account is %+v", got)
	}
	if got := cfg.Rules.Deadlines["a"].Where; got != "open" {
		t.Errorf("where is %q", got)
	}
}
