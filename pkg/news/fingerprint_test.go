package news

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"
)

// Keys that the last release stored have this form.
func TestAFingerprintIsTheHashOfTheFieldsAsJSON(t *testing.T) {
	const text = "<a href=\"x\">&amp;</a> \\u003c \u2028 \x01 \xff 地铁\n"
	f := Fields{Title: Some(text), Content: Some(Blocks{{"text", text}}), PublishTime: Some(new(text))}
	whole, err := json.Marshal(f)
	if got, gotErr := f.fingerprint(); err != nil || gotErr != nil || got != fmt.Sprintf("%x", sha256.Sum256(whole)) {
		t.Errorf("got %s: %v, %v", got, err, gotErr)
	}
}
