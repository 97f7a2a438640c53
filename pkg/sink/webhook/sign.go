package webhook

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/presstime/presstime/pkg/setting"
)

const (
	// shortestKey is the least that Standard Webhooks recommends, in bytes.
	shortestKey = 24
	makeKey     = "make one with: echo whsec_$(openssl rand -base64 32)"
)

// signers each sign every request, so that a receiver can change keys with no gap.
type signers []*standard.Webhook

func newSigners(secrets []string) (all signers, warnings []string, err error) {
	for i, secret := range secrets {
		encoded, prefixed := strings.CutPrefix(strings.TrimSpace(secret), "whsec_")
		key, err := base64.StdEncoding.DecodeString(encoded)
		signer, emptyErr := standard.NewWebhookRaw(key)
		if !prefixed || err != nil || emptyErr != nil {
			return nil, nil, setting.Errorf("secret", "must be whsec_ and a key in base64; %s", makeKey)
		}
		if all = append(all, signer); len(key) < shortestKey {
			warnings = append(warnings, fmt.Sprintf("Key %d of secret has %d bytes, and one under %d bytes may be guessed; %s", i+1, len(key), shortestKey, makeKey))
		}
	}
	return all, warnings, nil
}

// sign gives even a request with no signature its id, by which a receiver drops repeats.
func (all signers) sign(header http.Header, id string, body []byte) error {
	now := time.Now()
	header.Set(standard.HeaderWebhookID, id)
	header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	var signatures []string
	for _, signer := range all {
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return err
		}
		signatures = append(signatures, signature)
	}
	if len(signatures) > 0 {
		header.Set(standard.HeaderWebhookSignature, strings.Join(signatures, " "))
	}
	return nil
}
