package pages

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/presstime/presstime/pkg/delivery"
	"github.com/presstime/presstime/pkg/setting"
)

// S3 is a bucket of S3, MinIO or the like.
type S3 struct {
	Endpoint  string `yaml:"endpoint"`
	Region    string `yaml:"region"`
	Bucket    string `yaml:"bucket"`
	Prefix    string `yaml:"prefix"`
	AccessKey string `yaml:"access_key"`
	SecretKey string `yaml:"secret_key"`
	CAFile    string `yaml:"ca_file"`
}

// bucket is a store, and its own writer.
type bucket struct {
	client       *minio.Client
	name, prefix string
}

func newBucket(cfg S3) (*bucket, error) {
	endpoint, err := delivery.ParseURL("endpoint", cfg.Endpoint, "http", "https")
	if err != nil {
		return nil, err
	}
	accessKey, secretKey := strings.TrimSpace(cfg.AccessKey), strings.TrimSpace(cfg.SecretKey)
	switch {
	case strings.Trim(endpoint.Path, "/") != "":
		return nil, setting.Errorf("endpoint", "must have no path: the bucket and the prefix are settings of their own")
	case accessKey == "":
		return nil, setting.Errorf("access_key", "is missing")
	case secretKey == "":
		return nil, setting.Errorf("secret_key", "is missing")
	}
	if err := s3utils.CheckValidBucketName(cfg.Bucket); err != nil {
		return nil, setting.Under(err, "bucket")
	}
	web, err := delivery.HTTPClient(cfg.CAFile)
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Secure: endpoint.Scheme == "https",
		Region: cfg.Region, Transport: web.Transport, MaxRetries: 1, // the outbox retries
	})
	if err != nil {
		return nil, setting.Under(err, "endpoint")
	}
	return &bucket{client: client, name: cfg.Bucket, prefix: strings.Trim(cfg.Prefix, "/")}, nil
}

func (b *bucket) open(context.Context) (writer, error) { return b, nil }

func (b *bucket) close() error { return nil }

func (b *bucket) put(ctx context.Context, name string, page []byte) error {
	_, err := b.client.PutObject(ctx, b.name, path.Join(b.prefix, name), bytes.NewReader(page), int64(len(page)), minio.PutObjectOptions{
		ContentType: "text/html; charset=utf-8", DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true,
		CacheControl: "no-cache", // so that no cache outlasts a takedown
	})
	return outcome(err)
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return outcome(b.client.RemoveObject(ctx, b.name, path.Join(b.prefix, name), minio.RemoveObjectOptions{}))
}

// outcome takes only size for a fault of the page: S3 also answers 400 to a wrong region or clock.
func outcome(err error) error {
	answer := minio.ToErrorResponse(err)
	if answer.StatusCode == 0 {
		return delivery.WithoutURL(err)
	}
	err = fmt.Errorf("HTTP %d %s: %w", answer.StatusCode, answer.Code, err)
	if answer.Code == minio.EntityTooLarge || answer.StatusCode == http.StatusRequestEntityTooLarge {
		return delivery.Refuse(err)
	}
	return err
}

func (b *bucket) check(ctx context.Context) ([]string, error) {
	exists, err := b.client.BucketExists(ctx, b.name)
	if err == nil && !exists {
		return nil, fmt.Errorf("there is no bucket %s: create it", b.name)
	}
	return nil, outcome(err)
}
