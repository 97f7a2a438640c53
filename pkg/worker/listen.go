package worker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/presstime/presstime/pkg/ops"
)

// listen serves the monitor's routes until stop is called.
func listen(address string, watch *ops.Monitor, log *slog.Logger) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen must be a free HOST:PORT, or :PORT for every interface: %w", err)
	}
	mux := http.NewServeMux()
	watch.Mount(mux)
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer serving probes and metrics", "error", err)
		}
	})
	log.Info("listening", "address", listener.Addr().String())
	return func() {
		_ = server.Close() // nothing is lost with a probe or a scrape
		serving.Wait()
	}, nil
}
