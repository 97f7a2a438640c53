package etcd

import (
	"fmt"
	"net/url"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/presstime/presstime/pkg/pgtest"
)

type member struct {
	config *embed.Config
	// Clients come through front. Cutting it makes a stop abrupt, where etcd
	// alone would go on serving their open streams for seconds.
	front *pgtest.Proxy
	etcd  *embed.Etcd // nil while stopped
	id    uint64
}

func newMember(name, parent string, tls transport.TLSInfo) (*member, error) {
	clientAddr, err := pgtest.FreeAddr()
	if err != nil {
		return nil, err
	}
	peerAddr, err := pgtest.FreeAddr()
	if err != nil {
		return nil, err
	}
	front, err := pgtest.NewProxy(clientAddr)
	if err != nil {
		return nil, err
	}
	scheme := "https"
	if tls.Empty() {
		scheme = "http"
	}
	config := embed.NewConfig()
	config.Name, config.Dir = name, filepath.Join(parent, name)
	config.ListenClientUrls = []url.URL{{Scheme: scheme, Host: clientAddr}}
	config.AdvertiseClientUrls = []url.URL{{Scheme: scheme, Host: front.Addr()}}
	config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: peerAddr}}
	config.AdvertisePeerUrls = config.ListenPeerUrls
	config.ClientTLSInfo = tls
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.EnableGRPCGateway = false
	config.StrictReconfigCheck = false // It refuses a new member for the cluster's first seconds.
	config.UnsafeNoFsync = true
	config.BcryptCost = 4
	return &member{config: config, front: front}, nil
}

func (m *member) peerURL() string { return m.config.AdvertisePeerUrls[0].String() }

func (m *member) start() error {
	if m.etcd != nil {
		return nil
	}
	etcd, err := embed.StartEtcd(m.config)
	if err != nil {
		return fmt.Errorf("start etcd %s: %w", m.config.Name, err)
	}
	m.etcd, m.id = etcd, uint64(etcd.Server.MemberID())
	m.front.Restore()
	return nil
}

func (m *member) stop() {
	if m.etcd == nil {
		return
	}
	m.etcd.Server.HardStop() // No hand-over of leadership, and no wait for a quorum that is gone.
	m.etcd.Close()
	m.etcd = nil
}
