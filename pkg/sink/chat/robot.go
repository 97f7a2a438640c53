package chat

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/sink/webhook"
)

// robot is a service that reports an error as a code in the body, mostly of a 200.
// A code that is not listed is an outage: a wrong token, signature, keyword or address fails every message alike.
type robot struct {
	name                   string
	tooFast, gone, refused []int
}

// outcome takes a nil code for a body that has none.
func (r robot) outcome(response *http.Response, code *int, text string) error {
	if code == nil {
		return cmp.Or(webhook.Outcome(response, ""), fmt.Errorf("the answer is not that of a %s robot", r.name))
	}
	err := fmt.Errorf("%s error %d: %s", r.name, *code, text)
	switch {
	case *code == 0:
		return webhook.Outcome(response, "")
	case slices.Contains(r.tooFast, *code), response.StatusCode == http.StatusTooManyRequests:
		return delivery.SlowDown{Err: err, Wait: delivery.LongestHold}
	case slices.Contains(r.gone, *code):
		return delivery.Gone{Err: err}
	case slices.Contains(r.refused, *code):
		return delivery.Refuse(err)
	}
	return err
}

func signature(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
