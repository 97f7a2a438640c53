package services

import (
	"context"
	"path/filepath"

	"github.com/presstime/presstime/pkg/pgtest"
)

// The account of MinIO.
const (
	MinIOAccessKey = "presstime"
	MinIOSecretKey = "presstime-test-only"
)

// StartMinIO starts an S3 server with no buckets.
func StartMinIO(ctx context.Context) (*Server, error) {
	return start(ctx, "minio-server", func(s *Server, install string) error {
		ports, err := freePorts(1)
		if err != nil {
			return err
		}
		s.URL = "http://127.0.0.1:" + ports[0]
		s.ready = answersOK(s.URL + "/minio/health/cluster")
		s.command = pgtest.Command{
			Path: filepath.Join(install, "bin/minio"),
			Args: []string{"server", "--quiet", "--address", "127.0.0.1:" + ports[0], filepath.Join(s.dir.Path, "data")},
			Env: []string{
				"HOME=" + s.dir.Path, "MINIO_UPDATE=off", "MINIO_BROWSER=off",
				"MINIO_ROOT_USER=" + MinIOAccessKey, "MINIO_ROOT_PASSWORD=" + MinIOSecretKey,
			},
		}
		return nil
	})
}
