package etcd_test

import (
	"context"
	"testing"
	"time"

	"github.com/presstime/presstime/pkg/pgtest"
	"github.com/presstime/presstime/pkg/pgtest/etcd"
)

func TestDataLastsUntilEveryMemberIsEmptied(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := etcd.Start(etcd.Options{Members: 3, TLS: true})
	must(err)
	defer func() { must(cluster.Close()) }()
	client, err := cluster.Client()
	must(err)
	defer func() { _ = client.Close() }()
	keys := func() int64 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		got, err := client.Get(ctx, "headline")
		if err != nil {
			return -1
		}
		return got.Count
	}
	_, err = client.Put(t.Context(), "headline", "kept")
	must(err)

	must(cluster.StartEmpty(2))
	cluster.Stop(0, 1)
	if keys() != -1 {
		t.Fatal("the cluster answers without a quorum")
	}
	must(cluster.Start(0))
	pgtest.Eventually(t, "the key, from a restarted and an emptied member", func() bool { return keys() == 1 })

	must(cluster.StartEmpty())
	pgtest.Eventually(t, "an empty cluster", func() bool { return keys() == 0 })
}
