package s3lake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// pages visits the listing of the keys with a prefix. With a delimiter, those that have one after it are gathered into folders.
func (l *Lake) pages(ctx context.Context, prefix string, delimiter *string, visit func(*s3.ListObjectsV2Output) error) error {
	for pager := s3.NewListObjectsV2Paginator(l.client, &s3.ListObjectsV2Input{Bucket: l.bucket, Prefix: &prefix, Delimiter: delimiter}); pager.HasMorePages(); {
		page, err := pager.NextPage(ctx)
		if err == nil {
			err = visit(page)
		}
		if err != nil {
			return l.failure(ctx, prefix, err)
		}
	}
	return nil
}

// List implements store.Lake.
func (l *Lake) List(ctx context.Context, dir string) (names []string, err error) {
	prefix := l.root
	if dir = strings.TrimSuffix(dir, "/"); dir != "" && dir != "." {
		if prefix, err = l.key(dir); err != nil {
			return nil, err
		}
		prefix += "/"
	}
	add := func(key *string) {
		if name := strings.TrimSuffix(strings.TrimPrefix(*key, prefix), "/"); name != "" && name[0] != '.' {
			names = append(names, name)
		}
	}
	err = l.pages(ctx, prefix, aws.String("/"), func(page *s3.ListObjectsV2Output) error {
		for _, object := range page.Contents {
			add(object.Key)
		}
		for _, folder := range page.CommonPrefixes {
			add(folder.Prefix)
		}
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// Remove implements store.Lake.
func (l *Lake) Remove(ctx context.Context, name string) error {
	key, err := l.key(strings.TrimSuffix(name, "/"))
	if err != nil {
		return err
	}
	if _, err := l.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: l.bucket, Key: &key}); err != nil {
		return l.failure(ctx, key, err)
	}
	return l.removeAll(ctx, key+"/")
}

func (l *Lake) removeAll(ctx context.Context, prefix string) error {
	return l.pages(ctx, prefix, nil, func(page *s3.ListObjectsV2Output) error {
		if len(page.Contents) == 0 {
			return nil
		}
		all := &types.Delete{Quiet: aws.Bool(true)}
		for _, object := range page.Contents {
			all.Objects = append(all.Objects, types.ObjectIdentifier{Key: object.Key})
		}
		reply, err := l.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: l.bucket, Delete: all})
		if err == nil && len(reply.Errors) > 0 {
			err = fmt.Errorf("delete %s: %s", aws.ToString(reply.Errors[0].Key), aws.ToString(reply.Errors[0].Message))
		}
		return err
	})
}

// Bytes implements store.Lake.
func (l *Lake) Bytes(ctx context.Context) (total int64, err error) {
	err = l.pages(ctx, l.root, nil, func(page *s3.ListObjectsV2Output) error {
		for _, object := range page.Contents {
			total += aws.ToInt64(object.Size)
		}
		return nil
	})
	return total, err
}

// Purge implements store.Lake. A deleted object is gone, unless its bucket keeps versions.
func (*Lake) Purge(ctx context.Context) error { return ctx.Err() }
