package rabbitmq

import (
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/pgtest"
)

func TestCAFileKeepsTheClientCertificateOfTheURL(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	certFile, keyFile, err := pgtest.WriteCertificate(t.TempDir())
	must(err)
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	must(err)
	trust, err := delivery.TLS(certFile)
	must(err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientCAs: trust.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	must(err)
	defer func() { _ = listener.Close() }()
	handshake := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = conn.(*tls.Conn).Handshake()
			_ = conn.Close()
		}
		handshake <- err
	}()

	sink, err := New(Config{URL: fmt.Sprintf("amqps://%s/?certfile=%s&keyfile=%s", listener.Addr(), certFile, keyFile), CAFile: certFile})
	must(err)
	_, _ = sink.Check(t.Context()) // nothing speaks AMQP there
	must(<-handshake)
}
