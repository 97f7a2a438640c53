//go:build integration

package delivery_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/services"
	"github.com/presstime/presstime/pkg/sink/pages"
	"github.com/presstime/presstime/pkg/sink/rabbitmq"
	"github.com/presstime/presstime/pkg/sink/search"
)

func startService(t *testing.T, start func(context.Context) (*services.Server, error)) *services.Server {
	t.Parallel()
	server, err := start(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

func restarting(t *testing.T, server *services.Server, d destination) destination {
	d.stop, d.restart = server.Stop, func() { must(t, server.Start(t.Context())) }
	return d
}

func TestMinIO(t *testing.T) {
	server := startService(t, services.StartMinIO)
	client, err := minio.New(strings.TrimPrefix(server.URL, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4(services.MinIOAccessKey, services.MinIOSecretKey, ""),
	})
	must(t, err)
	open := func(t *testing.T, bucket, secret string) delivery.Sink {
		sink, err := pages.New(pages.Config{S3: &pages.S3{
			Endpoint: server.URL, Bucket: bucket, Prefix: "/www/", AccessKey: services.MinIOAccessKey, SecretKey: secret,
		}})
		must(t, err)
		return sink
	}

	contract(t, func(t *testing.T) destination {
		bucket := strings.ReplaceAll(pgtest.UniqueName(), "_", "-")
		must(t, client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}))
		return restarting(t, server, destination{
			sink: func() delivery.Sink { return open(t, bucket, services.MinIOSecretKey) },
			live: func() map[int64]string {
				live := map[int64]string{}
				for listed := range client.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Recursive: true}) {
					must(t, listed.Err)
					body, info, _, err := minio.Core{Client: client}.GetObject(t.Context(), bucket, listed.Key, minio.GetObjectOptions{})
					must(t, err)
					html, err := io.ReadAll(body)
					must(t, err)
					must(t, body.Close())
					if info.ContentType != "text/html; charset=utf-8" {
						t.Fatalf("%s is %s", listed.Key, info.ContentType)
					}
					notePage(t, live, strings.TrimPrefix(listed.Key, "www/"), html)
				}
				return live
			},
		})
	})

	t.Run("a page behind the endpoint that the sink had before is reported", func(t *testing.T) {
		f := newFixture(t)
		must(t, client.MakeBucket(t.Context(), "moved", minio.MakeBucketOptions{}))
		before := f.outbox("s3", open(t, "moved", services.MinIOSecretKey), nil)
		f.publish(1, 1)
		f.deliverAll(before)
		elsewhere, err := pages.New(pages.Config{S3: &pages.S3{
			Endpoint: serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }),
			Region:   "r", Bucket: "moved", Prefix: "www", AccessKey: "a", SecretKey: "s",
		}})
		must(t, err)
		f.enable(1, 0)
		f.drain(f.outbox("s3", elsewhere, nil))
		f.want("1 s3 failed", stillPublic)
	})

	t.Run("a missing bucket and a wrong key are outages", func(t *testing.T) {
		for secret, want := range map[string]string{services.MinIOSecretKey: "NoSuchBucket", "wrong": "SignatureDoesNotMatch"} {
			f := newFixture(t)
			o := f.outbox("s3", open(t, "missing", secret), nil)
			f.publish(1, 1)
			wantOutage(t, f.drain(o), want)
			if _, err := o.Check(t.Context()); err == nil {
				t.Error("the check passed")
			}
		}
	})
}

func wantOutage(t *testing.T, result engine.Result, text string) {
	t.Helper()
	if result.Failed > 0 || result.Outage == nil || !strings.Contains(result.Outage.Error(), text) {
		t.Errorf("%d failed, and the outage is %v; want %q", result.Failed, result.Outage, text)
	}
}

// index is one index of a running OpenSearch.
type index struct {
	t         *testing.T
	url, name string
}

func (x index) sink() delivery.Sink {
	sink, err := search.New(search.Config{URL: x.url, Index: x.name}, new("https://news.example.com"))
	must(x.t, err)
	return sink
}

func (x index) call(method, path, body string) []byte {
	x.t.Helper()
	request, err := http.NewRequestWithContext(x.t.Context(), method, x.url+"/"+x.name+path, strings.NewReader(body))
	must(x.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(x.t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		x.t.Fatalf("%s %s: %s %v", method, path, answer, err)
	}
	return answer
}

func (x index) find(query string) map[int64]string {
	x.call("POST", "/_refresh?ignore_unavailable=true", "")
	var found struct {
		Hits struct {
			Hits []struct {
				ID     int64                  `json:"_id,string"`
				Source struct{ Title string } `json:"_source"`
			}
		}
	}
	must(x.t, json.Unmarshal(x.call("POST", "/_search?size=2000&ignore_unavailable=true", `{"query": `+query+`}`), &found))
	titles := map[int64]string{}
	for _, hit := range found.Hits.Hits {
		if _, twice := titles[hit.ID]; twice {
			x.t.Errorf("the article %d is found twice", hit.ID)
		}
		titles[hit.ID] = hit.Source.Title
	}
	return titles
}

func (x index) all() map[int64]string { return x.find(`{"match_all": {}}`) }

func (x index) want(titles map[int64]string) {
	x.t.Helper()
	destination{sink: x.sink, live: x.all}.want(x.t, titles)
}

func TestOpenSearch(t *testing.T) {
	server := startService(t, services.StartOpenSearch)
	contract(t, func(t *testing.T) destination {
		x := index{t, server.URL, pgtest.UniqueName()}
		return restarting(t, server, destination{sink: x.sink, live: x.all})
	})
	step := func(name string, test func(*testing.T, *fixture, index, *delivery.Outbox)) {
		t.Run(name, func(t *testing.T) {
			f, x := newFixture(t), index{t, server.URL, pgtest.UniqueName()}
			test(t, f, x, f.outbox("search", x.sink(), nil))
		})
	}

	step("a Chinese word finds the article, also after the index was deleted", func(t *testing.T, f *fixture, x index, o *delivery.Outbox) {
		f.publish(1, 1)
		f.deliverAll(o)
		x.call("DELETE", "", "")
		must(t, o.Resync(t.Context(), func(engine.Result) {}))
		for word, hits := range map[string]int{"地铁": 1, "铁": 1, "今天开通": 1, "铁路": 0, "text": 0} {
			for _, kind := range []string{"match", "match_phrase"} {
				if got := x.find(`{"` + kind + `": {"content": "` + word + `"}}`); len(got) != hits {
					t.Errorf("%s %s finds %v", kind, word, got)
				}
			}
		}
		f.exec(`UPDATE ap_article SET title = 'Mended by hand'`)
		must(t, o.Resync(t.Context(), func(engine.Result) {}))
		want := `{"id":"1","title":"Mended by hand","content":"地铁新线今天开通","authorId":"20","authorName":"City desk","publishTime":"2024-03-09T23:30:00.000Z",` +
			`"layout":1,"images":"a.jpg","staticUrl":"https://news.example.com/article/2024/03/09/1.html"}`
		if got := string(x.call("GET", "/_source/1", "")); got != want {
			t.Errorf("the document is %s", got)
		}
	})

	t.Run("random changes", func(t *testing.T) {
		agreeAfterRandomChanges(t, 3, func(t *testing.T) []destination {
			x := index{t, server.URL, pgtest.UniqueName()}
			x.call("PUT", "", `{"settings": {"number_of_replicas": 0}}`)
			return []destination{folderDestination(t), {
				sink: x.sink, live: x.all,
				stop:    func() { x.call("PUT", "/_settings", `{"blocks.write": true}`) },
				restart: func() { x.call("PUT", "/_settings", `{"blocks.write": false}`) },
			}}
		})
	})

	step("documents of leadnews are corrected and removed, whatever their version", func(t *testing.T, f *fixture, x index, o *delivery.Outbox) {
		f.publish(1, 4)
		f.exec(`DELETE FROM presstime.delivery`)
		x.call("PUT", "", `{"mappings": {"properties": {"id": {"type": "long"}, "publishTime": {"type": "date"}}}}`)
		for _, id := range []string{"1", "1", "1", "2", "2", "2", "3", "3", "4", "4", "4"} {
			x.call("PUT", "/_doc/"+id, `{"id": `+id+`, "title": "Of leadnews", "publishTime": 1623196800000}`)
		}
		x.call("DELETE", "/_doc/4", "") // its version is remembered for a minute
		f.enable(1, 0)
		f.exec(`UPDATE wm_news SET title = 'Corrected', status = 4 WHERE id = 2`)
		f.publishApproved()
		if result := f.drain(o); result.Done != 2 || result.Outage != nil {
			t.Errorf("got %+v", result)
		}
		x.want(map[int64]string{2: "Corrected", 3: "Of leadnews"})
		wantFindings(t, o, "stale 3, missing 4")
		must(t, o.Resync(t.Context(), func(engine.Result) {}))
		x.want(map[int64]string{2: "Corrected", 3: "News 3", 4: "News 4"})
	})

	step("a frozen poller's write is not let past a takedown", func(t *testing.T, f *fixture, x index, o *delivery.Outbox) {
		f.publish(1, 1)
		thaw := f.freeze("search", x.sink())
		f.enable(1, 0)
		f.endLeases()
		f.deliverAll(o)
		thaw()
		x.want(nil)
	})

	step("behind an alias an article is in one index or none", func(t *testing.T, f *fixture, x index, o *delivery.Outbox) {
		old := index{t, x.url, x.name + "-000001"}
		old.call("PUT", "", `{"aliases": {"`+x.name+`": {"is_write_index": true}}}`)
		f.publish(1, 4)
		f.deliverAll(o)
		f.exec(`DELETE FROM presstime.copy WHERE article_id <= 2`) // as if another program had written them
		x.call("POST", "/_rollover", "")
		f.exec(`UPDATE wm_news SET enable = 0 WHERE id IN (1, 3); UPDATE wm_news SET title = 'Corrected', status = 4 WHERE id = 2`)
		f.publishApproved()
		f.deliverAll(o)
		x.want(map[int64]string{2: "Corrected", 4: "News 4"})
		old.want(map[int64]string{4: "News 4"})

		old.call("PUT", "/_settings", `{"blocks.write": true}`)
		f.publish(5, 5)
		f.enable(4, 0)
		f.drain(o)
		f.want("4 search retrying", stillPublic)
		x.want(map[int64]string{2: "Corrected", 4: "News 4", 5: "News 5"})

		old.call("PUT", "/_settings", `{"blocks.write": false}`)
		old.call("POST", "/_close", "")
		f.publish(6, 6)
		f.endBackoff()
		f.drain(o)
		f.want("4", `SELECT string_agg(article_id::text, ' ') FROM presstime.deliveries WHERE state <> 'done'`)
		old.call("POST", "/_open", "")
		f.enable(6, 0)
		index{t, x.url, x.name + "-000002"}.call("PUT", "/_alias/"+x.name, `{"is_write_index": false}`)
		f.deliverAll(o)
		x.want(map[int64]string{2: "Corrected", 5: "News 5"})
	})

	step("a document in the index that the sink had before is reported", func(t *testing.T, f *fixture, x index, o *delivery.Outbox) {
		f.publish(1, 1)
		f.deliverAll(o)
		moved := f.outbox("search", index{t, x.url, pgtest.UniqueName()}.sink(), nil)
		f.enable(1, 0)
		f.drain(moved)
		f.want("true", `SELECT state = 'failed' AND last_error LIKE '%`+x.name+`/_doc/1%' FROM presstime.still_public`)
		x.call("DELETE", "", "")
		f.exec(`SELECT presstime.retry('deliver:search')`)
		f.deliverAll(moved)
	})

	step("a removal shows with no wait for a refresh, and a prune spares other documents", func(t *testing.T, f *fixture, x index, o *delivery.Outbox) {
		x.call("PUT", "", `{"settings": {"refresh_interval": -1}}`)
		x.call("PUT", "/_doc/about", `{"title": "About us"}`)
		x.call("PUT", "/_doc/77", `{"title": "A product", "price": 3}`)
		f.publish(1, 1)
		f.deliverAll(o)
		x.call("POST", "/_refresh", "")
		must(t, o.Prune(t.Context(), func(f delivery.Finding) { t.Error("pruned", f) }, func(engine.Result) {}))
		f.enable(1, 0)
		f.deliverAll(o)
		if count := string(x.call("GET", "/_count", "")); !strings.HasPrefix(count, `{"count":2,`) {
			t.Error(count)
		}
	})

	step("a prune that cannot remove a document says so", func(t *testing.T, _ *fixture, x index, o *delivery.Outbox) {
		x.call("PUT", "", `{"settings": {"number_of_shards": 3}}`)
		for id := range 6 {
			x.call("PUT", "/_doc/"+strconv.Itoa(id)+"?routing=r&refresh=true", `{"title": "Routed by another program"}`)
		}
		removed := 0
		err := o.Prune(t.Context(), func(delivery.Finding) { removed++ }, func(engine.Result) {})
		if left := len(x.all()); err == nil || left == 0 || removed != 6-left {
			t.Errorf("%d were called removed and %d are left: %v", removed, left, err)
		}
	})

	step("a document that the mapping refuses is parked alone", func(t *testing.T, f *fixture, x index, o *delivery.Outbox) {
		x.call("PUT", "", `{"mappings": {"properties": {"layout": {"type": "byte"}}}}`)
		f.publish(1, 3)
		f.unseen(`UPDATE ap_article SET layout = 999 WHERE id = 2`)
		if result := f.drain(o); result.Done != 2 || result.Failed != 1 {
			t.Errorf("got %+v", result)
		}
	})

	step("a blocked or closed index is an outage", func(t *testing.T, f *fixture, x index, o *delivery.Outbox) {
		x.call("PUT", "", `{"settings": {"blocks.write": true}}`)
		f.publish(1, 1)
		wantOutage(t, f.drain(o), "cluster_block_exception")
		x.call("PUT", "/_settings", `{"blocks.write": false}`)
		x.call("POST", "/_close", "")
		f.endBackoff()
		wantOutage(t, f.drain(o), "index_closed_exception")
	})
}

// broker runs use on a connection of its own, so that it outlasts restarts.
func broker(t *testing.T, url string, use func(*amqp.Channel)) {
	conn, err := amqp.Dial(url)
	must(t, err)
	defer func() { _ = conn.Close() }()
	channel, err := conn.Channel()
	must(t, err)
	use(channel)
}

// bind makes an empty, durable queue. With an exchange, that is bound for every key.
func bind(t *testing.T, url, queue, exchange string) {
	broker(t, url, func(ch *amqp.Channel) {
		_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
		must(t, err)
		_, err = ch.QueuePurge(queue, false)
		must(t, err)
		if exchange != "" {
			must(t, ch.ExchangeDeclare(exchange, "topic", true, false, false, false, nil))
			must(t, ch.QueueBind(queue, "#", exchange, false, nil))
		}
	})
}

func consume(t *testing.T, url, queue string, hear func(amqp.Delivery)) {
	broker(t, url, func(ch *amqp.Channel) {
		for {
			message, ok, err := ch.Get(queue, true)
			if must(t, err); !ok {
				return
			}
			if message.DeliveryMode != amqp.Persistent || message.MessageId == "" {
				t.Errorf("not persistent, or with no id: %+v", message)
			}
			hear(message)
		}
	})
}

func TestRabbitMQ(t *testing.T) {
	server := startService(t, services.StartRabbitMQ)
	open := func(t *testing.T, cfg rabbitmq.Config) delivery.Sink {
		cfg.URL = server.URL
		sink, err := rabbitmq.New(cfg)
		must(t, err)
		return sink
	}

	t.Run("json", func(t *testing.T) {
		contract(t, func(t *testing.T) destination {
			name, receiver := pgtest.UniqueName(), newConsumer()
			bind(t, server.URL, name, name)
			return restarting(t, server, destination{
				sink: func() delivery.Sink { return open(t, rabbitmq.Config{Exchange: name}) },
				live: func() map[int64]string {
					consume(t, server.URL, name, func(m amqp.Delivery) {
						if eventType := receiver.hear(t, m.Body); eventType != m.RoutingKey {
							t.Errorf("%s has the key %s", eventType, m.RoutingKey)
						}
					})
					return receiver.live()
				},
			})
		})
	})

	t.Run("leadnews", func(t *testing.T) {
		contract(t, func(t *testing.T) destination {
			bind(t, server.URL, "news.up.for.es.queue", "")
			bind(t, server.URL, "up.or.down", "wm.news.up.or.down.topic")
			indexed, down := map[string]bool{}, map[string]bool{}
			return restarting(t, server, destination{
				sink: func() delivery.Sink { return open(t, rabbitmq.Config{Format: "leadnews"}) },
				live: func() map[int64]string {
					consume(t, server.URL, "news.up.for.es.queue", func(m amqp.Delivery) { indexed[string(m.Body)] = true })
					consume(t, server.URL, "up.or.down", func(m amqp.Delivery) { down[string(m.Body)] = m.RoutingKey != "news.up" })
					live := map[int64]string{}
					for body := range indexed {
						id, err := strconv.ParseInt(body, 10, 64)
						if must(t, err); !down[body] {
							live[id] = ""
						}
					}
					return live
				},
			})
		})
	})

	t.Run("a silent broker is given up on at the deadline", func(t *testing.T) {
		address, err := url.Parse(server.URL)
		must(t, err)
		proxy, err := pgtest.NewProxy(address.Host)
		must(t, err)
		defer proxy.Close()
		bind(t, server.URL, "silent", "silent")
		sink, err := rabbitmq.New(rabbitmq.Config{URL: proxy.Reroute(server.URL), Exchange: "silent"})
		must(t, err)
		send := func(within time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), within)
			defer cancel()
			return sink.Send(ctx, []delivery.Item{{EventID: 1, Type: "job.failed", Data: "{}"}})[0]
		}
		must(t, send(time.Minute))
		proxy.Silence()
		if err := send(200 * time.Millisecond); err == nil || !strings.Contains(err.Error(), "did not confirm") {
			t.Errorf("through silence: %v", err)
		}
		proxy.Restore()
		must(t, send(time.Minute))
	})

	t.Run("an unroutable message waits for a queue", func(t *testing.T) {
		f := newFixture(t)
		o := f.outbox("broker", open(t, rabbitmq.Config{}), nil)
		f.publish(1, 3)
		wantOutage(t, f.drain(o), "unroutable")
		bind(t, server.URL, "late", "presstime.events")
		f.deliverAll(o)
		heard := 0
		consume(t, server.URL, "late", func(amqp.Delivery) { heard++ })
		if heard != 3 {
			t.Errorf("%d messages arrived", heard)
		}
	})
}
