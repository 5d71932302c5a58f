package s3lake

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Create implements store.Lake.
func (l *Lake) Create(ctx context.Context, name string, data []byte) error {
	key, err := l.key(name)
	if err != nil {
		return err
	}
	return l.create(ctx, key, data)
}

func (l *Lake) create(ctx context.Context, key string, data []byte) error {
	tag := rand.Text()
	_, err := l.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: l.bucket, Key: &key, Body: bytes.NewReader(data), IfNoneMatch: aws.String("*"), Metadata: map[string]string{"writer": tag},
	})
	if !hasCode(err, "PreconditionFailed") {
		return l.failure(ctx, key, err)
	}
	winner, err := l.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: l.bucket, Key: &key})
	if err == nil && winner.Metadata["writer"] != tag || hasCode(err, "NotFound") {
		return &fs.PathError{Op: "create", Path: key, Err: fs.ErrExist}
	}
	return l.failure(ctx, key, err)
}

// Put implements store.Lake.
func (l *Lake) Put(ctx context.Context, name string, write func(io.Writer) error) (err error) {
	key, err := l.key(name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.scratch, 0o750); err != nil {
		return err
	}
	file, err := os.CreateTemp(l.scratch, "upload-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := os.Remove(file.Name()); err != nil { // so that a crash leaves nothing
		return err
	}
	if err := write(file); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = l.client.PutObject(ctx, &s3.PutObjectInput{Bucket: l.bucket, Key: &key, Body: file})
	return l.failure(ctx, key, err)
}
