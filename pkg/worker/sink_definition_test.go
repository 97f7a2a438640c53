package worker

import "testing"

func TestOnlySecretsAreLeftOutOfAURL(t *testing.T) {
	for url, want := range map[string]string{
		"https://user:pw@host/hook":                            "https://host/hook",
		"https://host/?access_token=a&apiKey=b&sig=c&code=d":   "https://host/?access_token&apiKey&sig&code",
		"https://host/?author=1&design=2&keyword=3&zip_code=4": "https://host/?author=1&design=2&keyword=3&zip_code=4",
		"https://host/?key={{.id}}&X-JWT=a":                    "https://host/?key={{.id}}&X-JWT",
	} {
		if got := withoutSecrets(url); got != want {
			t.Errorf("%s gives %s, want %s", url, got, want)
		}
	}
}
