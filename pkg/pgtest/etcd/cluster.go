// Package etcd runs a real etcd cluster inside this process, on loopback.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/presstime/presstime/pkg/pgtest"
)

const patience = 30 * time.Second

// Options configures a cluster. The zero value gives one member without TLS.
type Options struct {
	Members int
	// TLS makes the members serve https and demand a client certificate.
	TLS bool
}

// Cluster is a set of members, numbered from 0. Its methods are for one goroutine at a time.
type Cluster struct {
	// With TLS, these name the files that a client needs.
	CAFile, CertFile, KeyFile string

	dir     *pgtest.TempDir
	members []*member
}

// Start starts a cluster and waits until it has a leader.
func Start(opts Options) (*Cluster, error) {
	dir, err := pgtest.NewTempDir()
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err = c.configure(opts); err == nil {
		err = c.Start()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) configure(opts Options) error {
	if opts.TLS {
		if err := c.issueCertificates(); err != nil {
			return fmt.Errorf("issue certificates for etcd: %w", err)
		}
	}
	var peers []string
	for i := range max(opts.Members, 1) {
		m, err := newMember(fmt.Sprintf("member%d", i), c.dir.Path, c.tlsInfo())
		if err != nil {
			return err
		}
		c.members = append(c.members, m)
		peers = append(peers, m.config.Name+"="+m.peerURL())
	}
	for _, m := range c.members {
		m.config.InitialCluster = strings.Join(peers, ",")
	}
	return nil
}

// Endpoints are the members' client URLs. They never change.
func (c *Cluster) Endpoints() []string {
	var endpoints []string
	for _, m := range c.members {
		endpoints = append(endpoints, m.config.AdvertiseClientUrls[0].String())
	}
	return endpoints
}

// Client connects to the cluster. The caller closes it.
func (c *Cluster) Client() (*clientv3.Client, error) {
	config := clientv3.Config{Endpoints: c.Endpoints(), Logger: zap.NewNop()}
	if info := c.tlsInfo(); !info.Empty() {
		var err error
		if config.TLS, err = info.ClientConfig(); err != nil {
			return nil, err
		}
	}
	return clientv3.New(config)
}

// Stop stops the given members, or all. To clients it looks like a crash.
func (c *Cluster) Stop(members ...int) {
	chosen := c.choose(members)
	for _, m := range chosen {
		m.front.Cut()
	}
	for _, m := range chosen {
		m.stop()
	}
}

// Start brings the given members, or all, back with their data. If that makes
// a quorum, it waits until the cluster serves.
func (c *Cluster) Start(members ...int) error {
	for _, m := range c.choose(members) {
		if err := m.start(); err != nil {
			return err
		}
	}
	running := c.running()
	if len(running) <= len(c.members)/2 {
		return nil
	}
	for _, m := range running {
		select {
		case <-m.etcd.Server.ReadyNotify():
		case <-time.After(patience):
			return fmt.Errorf("etcd %s is not ready after %s", m.config.Name, patience)
		}
	}
	return nil
}

// StartEmpty restarts the given members, or all, without their data. All of
// them form a new cluster; fewer rejoin the rest, which must have a quorum.
func (c *Cluster) StartEmpty(members ...int) error {
	c.Stop(members...)
	chosen := c.choose(members)
	for _, m := range chosen {
		if err := os.RemoveAll(m.config.Dir); err != nil {
			return err
		}
		m.config.ClusterState = embed.ClusterStateFlagNew
		if len(chosen) < len(c.members) {
			m.config.ClusterState = embed.ClusterStateFlagExisting
			if err := c.readmit(m); err != nil {
				return fmt.Errorf("readmit etcd %s: %w", m.config.Name, err)
			}
		}
	}
	return c.Start(members...)
}

// readmit gives m a new identity, as Raft forbids a member to forget its log.
func (c *Cluster) readmit(m *member) error {
	client, err := c.Client()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := c.settle(ctx); err != nil {
		return err
	}
	if _, err := client.MemberRemove(ctx, m.id); err != nil {
		return err
	}
	if _, err := client.MemberAdd(ctx, []string{m.peerURL()}); err != nil {
		return err
	}
	return c.settle(ctx)
}

// settle waits until the running members have a leader and have caught up with it.
func (c *Cluster) settle(ctx context.Context) error {
	for _, m := range c.running() {
		for {
			attempt, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
			_, err := m.etcd.Server.Range(attempt, &pb.RangeRequest{Key: []byte("any")})
			cancel()
			if err == nil {
				break
			}
			if ctx.Err() != nil {
				return err
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}

// Close stops the cluster for good and removes its data.
func (c *Cluster) Close() error {
	c.Stop()
	for _, m := range c.members {
		m.front.Close()
	}
	return c.dir.Remove()
}

func (c *Cluster) choose(numbers []int) []*member {
	if len(numbers) == 0 {
		return c.members
	}
	var chosen []*member
	for _, n := range numbers {
		chosen = append(chosen, c.members[n])
	}
	return chosen
}

func (c *Cluster) running() []*member {
	var running []*member
	for _, m := range c.members {
		if m.etcd != nil {
			running = append(running, m)
		}
	}
	return running
}
