package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/presstime/presstime/pkg/news"
)

// jsonFormat refuses a body in another encoding, whose letters encoding/json would silently replace.
var jsonFormat = huma.Format{
	Marshal: huma.DefaultJSONFormat.Marshal,
	Unmarshal: func(body []byte, into any) error {
		if !utf8.Valid(body) {
			return errors.New("must be JSON in UTF-8")
		}
		return json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), into)
	},
}

// optional tells a field that was left out from one that is null.
type optional[T any] struct {
	set   bool
	value T
}

func (o *optional[T]) UnmarshalJSON(text []byte) error {
	o.set = true
	return json.Unmarshal(text, &o.value)
}

func (optional[T]) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[T](), true, "")
}

func (o optional[T]) field() news.Optional[T] { return news.Optional[T]{Set: o.set, Value: o.value} }

func textField[T ~string](o optional[T]) news.Optional[string] {
	return news.Optional[string]{Set: o.set, Value: string(o.value)}
}

// idText is an id as it was written. A number keeps all its digits, as it never becomes a float.
type idText string

func (id *idText) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, (*string)(id))
	}
	*id = idText(text)
	return nil
}

func (idText) Schema(huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeString}, &huma.Schema{Type: huma.TypeInteger})
}

// texts is nil for a list that was left out.
func texts(ids []idText) (list []string) {
	if ids != nil {
		list = make([]string, len(ids))
	}
	for i, id := range ids {
		list[i] = string(id)
	}
	return list
}

// labelText is labels as one string, or as a list, which is joined with commas.
type labelText string

func (l *labelText) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return json.Unmarshal(text, (*string)(l))
	}
	var list []string
	err := json.Unmarshal(text, &list)
	*l = labelText(strings.Join(list, ","))
	return err
}

func (labelText) Schema(huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeString}, &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}})
}

func either(forms ...*huma.Schema) *huma.Schema { return &huma.Schema{AnyOf: forms} }

// ByID is the id in a path. It is exported for huma, which reads embedded fields by reflection.
type ByID struct {
	Text string `path:"id"`

	id news.ID
}

// Resolve reads the id, before the route is called.
func (b *ByID) Resolve(huma.Context) []error {
	if err := b.id.UnmarshalText([]byte(b.Text)); err != nil {
		return []error{&huma.ErrorDetail{Location: "id", Message: err.Error()}}
	}
	return nil
}

// noFields is a body that may be left out. A field in it is refused rather than ignored: a
// takedown sent with a time must not happen at once.
type noFields struct{}

// tidyQuery refuses a parameter that would be passed over in silence, and leave a list unfiltered:
// one that cannot be decoded, or a second with the same name. Several of status become one list.
func tidyQuery(address *url.URL) error {
	query := url.Values{}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		one, err := url.ParseQuery(strings.ReplaceAll(pair, ";", "%3B"))
		if err != nil {
			name, _, _ := strings.Cut(pair, "=")
			return fmt.Errorf("%.200s has a %% that starts no escape; write it as %%25", name)
		}
		for name := range one {
			switch {
			case !query.Has(name):
				query.Set(name, one.Get(name))
			case name == "status":
				query.Set(name, query.Get(name)+","+one.Get(name))
			default:
				return fmt.Errorf("%.200s is given more than once", name)
			}
		}
	}
	address.RawQuery = query.Encode()
	return nil
}
