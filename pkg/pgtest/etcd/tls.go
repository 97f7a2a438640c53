package etcd

import (
	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/presstime/presstime/pkg/pgtest"
)

func (c *Cluster) issueCertificates() (err error) {
	c.CertFile, c.KeyFile, err = pgtest.WriteCertificate(c.dir.Path)
	c.CAFile = c.CertFile
	return err
}

func (c *Cluster) tlsInfo() transport.TLSInfo {
	return transport.TLSInfo{TrustedCAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile}
}
