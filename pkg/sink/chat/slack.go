package chat

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/presstime/presstime/pkg/sink/message"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

// slack is an incoming webhook, which takes a message a second.
var slack = service{interval: time.Second, compose: composeSlack, outcome: slackOutcome}

// slackEscapes are the three that Slack names. Its mentions and links are all written in < >.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func composeSlack(lines []message.Line, _ *url.URL, _ string) ([]byte, error) {
	return encode(struct {
		Text        string `json:"text"`
		Markup      bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: slackEscapes.Replace(plainText(lines))})
}

// slackError is a word such as channel_is_archived. Any other body may be a page that repeats the URL.
var slackError = regexp.MustCompile(`^[a-z_]{3,60}$`)

func slackOutcome(response *http.Response, body []byte, hide func(string) string) error {
	answer := strings.TrimSpace(string(body))
	word := hide(slackError.FindString(answer))
	err := webhook.Outcome(response, word)
	if err == nil && answer != "ok" {
		return errors.New(strings.TrimSpace("the answer is not the ok of an incoming webhook of Slack " + word))
	}
	return err
}
