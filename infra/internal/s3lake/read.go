package s3lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tideline-data/tideline/internal/storage/store"
)

// smallBytes is the size up to which Open reads a file whole, since each jump within it costs a request.
const smallBytes = 2 << 20

// Read implements store.Lake.
func (l *Lake) Read(ctx context.Context, name string) ([]byte, error) {
	key, err := l.key(name)
	if err != nil {
		return nil, err
	}
	return l.read(ctx, key)
}

func (l *Lake) read(ctx context.Context, key string) ([]byte, error) {
	reply, err := l.client.GetObject(ctx, l.object(key))
	if err != nil {
		return nil, l.failure(ctx, key, err)
	}
	data, err := io.ReadAll(reply.Body)
	return data, l.failure(ctx, key, errors.Join(err, reply.Body.Close()))
}

// Open implements store.Lake.
func (l *Lake) Open(ctx context.Context, name string) (store.File, error) {
	key, err := l.key(name)
	if err != nil {
		return nil, err
	}
	reply, err := l.client.GetObject(ctx, l.object(key))
	if err != nil {
		return nil, l.failure(ctx, key, err)
	}
	defer reply.Body.Close() //nolint:errcheck // only read
	if size := aws.ToInt64(reply.ContentLength); size > smallBytes {
		return &largeFile{ctx: ctx, lake: l, key: key, size: size}, nil
	}
	data, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, l.failure(ctx, key, err)
	}
	return smallFile{bytes.NewReader(data)}, nil
}

type smallFile struct{ *bytes.Reader }

func (smallFile) Close() error { return nil }

// largeFile makes a request for each read. Those end with the context given to Open.
type largeFile struct {
	ctx  context.Context
	lake *Lake
	key  string
	size int64
}

func (f *largeFile) Size() int64 { return f.size }
func (*largeFile) Close() error  { return nil }

func (f *largeFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	n := max(0, min(int64(len(p)), f.size-offset))
	if n > 0 {
		request := f.lake.object(f.key)
		request.Range = aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+n-1))
		reply, err := f.lake.client.GetObject(f.ctx, request)
		if err == nil {
			_, err = io.ReadFull(reply.Body, p[:n])
			err = errors.Join(err, reply.Body.Close())
		}
		if err != nil {
			return 0, f.lake.failure(f.ctx, f.key, err)
		}
	}
	if n < int64(len(p)) {
		return int(n), io.EOF
	}
	return int(n), nil
}
