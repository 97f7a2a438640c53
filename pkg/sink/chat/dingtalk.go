package chat

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/presstime/presstime/pkg/sink/message"
)

// dingTalk is a custom robot. It takes 20 messages a minute, and after a 21st none for ten minutes.
var dingTalk = service{interval: 3200 * time.Millisecond, compose: composeDingTalk, outcome: dingTalkOutcome}

var dingTalkRobot = robot{
	name:    "DingTalk",
	tooFast: []int{410100, 130101, 660026},
	gone:    []int{400013, 400106},                 // the group was dissolved; the robot is not in it
	refused: []int{430101, 430102, 430103, 430104}, // its filter of links and words
}

// composeDingTalk writes the type text, which has no markup, and mentions only those whom a field at names.
func composeDingTalk(lines []message.Line, address *url.URL, secret string) ([]byte, error) {
	if secret != "" {
		query, now := address.Query(), strconv.FormatInt(time.Now().UnixMilli(), 10)
		query.Set("timestamp", now)
		query.Set("sign", signature(secret, now+"\n"+secret))
		address.RawQuery = query.Encode()
	}
	type text struct {
		Content string `json:"content"`
	}
	return encode(struct {
		Type string `json:"msgtype"`
		Text text   `json:"text"`
	}{"text", text{plainText(lines)}})
}

func dingTalkOutcome(response *http.Response, body []byte, hide func(string) string) error {
	var answer struct {
		Code    *int   `json:"errcode"`
		Message string `json:"errmsg"`
	}
	if json.Unmarshal(body, &answer) != nil {
		answer.Code = nil
	}
	return dingTalkRobot.outcome(response, answer.Code, hide(answer.Message))
}
