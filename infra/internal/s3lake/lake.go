// Package s3lake is the lake on S3, or on a server with its API.
//
// Create is a conditional write. The object carries its writer's tag, by which a
// writer whose reply was lost learns that the object in its way is its own. Put
// gathers a file on local disk and sends it in one request: a multipart upload that
// died would keep bytes where no listing, and so no erasure, finds them.
package s3lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/tideline-data/tideline/internal/base/diag"
)

const (
	format     = "lake 1"
	formatName = ".format"

	reachTimeout = 20 * time.Second
	// replyTimeout bounds the wait for a reply to begin, and requestTimeout a whole try.
	replyTimeout, requestTimeout = 20 * time.Second, 10 * time.Minute
)

// Lake implements store.Lake.
type Lake struct {
	client *s3.Client
	bucket *string
	root   string
	// scratch is the folder in which Put gathers a file.
	scratch string
}

// Open opens or makes a project's lake under s3://BUCKET/PREFIX. Credentials, the region and the endpoint are the SDK's usual settings.
func Open(ctx context.Context, address, project, scratch string) (*Lake, error) {
	bucket, prefix, _ := strings.Cut(address[len("s3://"):], "/")
	if bucket == "" || strings.ContainsAny(bucket, ":@") || strings.ContainsAny(prefix, "?@") {
		return nil, diag.New(diag.Usage, "the address in --lake must be s3://BUCKET/PREFIX").
			WithHint("give the rest as AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL")
	}
	transport := awshttp.NewBuildableClient().WithTimeout(requestTimeout).WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = replyTimeout })
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(transport))
	if err != nil {
		return nil, diag.New(diag.Usage, "read the settings for S3: %w", err)
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Region, o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped = cmp.Or(o.Region, "us-east-1"), o.BaseEndpoint != nil, true
		o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict")
	})
	l := &Lake{client: client, bucket: &bucket, root: path.Join("/", prefix, project)[1:] + "/", scratch: scratch}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if err := l.prepare(ctx); errors.Is(err, context.DeadlineExceeded) {
		return nil, diag.New(diag.Unavailable, "cannot reach S3 for the bucket %s", bucket)
	} else if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Lake) prepare(ctx context.Context) error {
	marker, content := l.root+formatName, []byte(format+"\n")
	found, err := l.read(ctx, marker)
	if errors.Is(err, fs.ErrNotExist) {
		if err = l.create(ctx, marker, content); err == nil || errors.Is(err, fs.ErrExist) {
			found, err = l.read(ctx, marker)
		}
	}
	if err != nil {
		return err
	}
	if have := strings.TrimSpace(string(found)); have != format {
		return diag.New(diag.Corrupt, "s3://%s/%s has the format %.40q; this release reads %q", *l.bucket, l.root, have, format).
			WithHint("run the release that wrote it, or choose another prefix")
	}
	switch err := l.create(ctx, marker, content); {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	return diag.New(diag.Usage, "the server of the bucket %s ignores conditional writes, so two archivers could overwrite each other", *l.bucket).
		WithHint("use one that honours If-None-Match on PutObject")
}

// Close implements store.Lake.
func (*Lake) Close() error { return nil }

func (l *Lake) key(name string) (string, error) {
	if !fs.ValidPath(name) || strings.Contains("/"+name, "/.") {
		return "", fmt.Errorf("lake name %q: %w", name, fs.ErrInvalid)
	}
	return l.root + name, nil
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && refusal.ErrorCode() == code
}

// failure hides the cause, so that a connection that ended is never taken for the end of a file.
func (l *Lake) failure(ctx context.Context, key string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case hasCode(err, "NoSuchKey"):
		return &fs.PathError{Op: "read", Path: key, Err: fs.ErrNotExist}
	}
	return diag.New(diag.Unavailable, "S3 at s3://%s/%s: %s", *l.bucket, key, err.Error())
}

func (l *Lake) object(key string) *s3.GetObjectInput {
	return &s3.GetObjectInput{Bucket: l.bucket, Key: aws.String(key)}
}
