// Package infra opens the four stores of a project, each either embedded in the
// process or on its production server. The adapters of a store behave alike, so
// nothing above this package knows which one it has.
package infra

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tideline-data/tideline/infra/internal/clickhouse"
	"github.com/tideline-data/tideline/infra/internal/diskcache"
	"github.com/tideline-data/tideline/infra/internal/diskhouse"
	"github.com/tideline-data/tideline/infra/internal/disklake"
	"github.com/tideline-data/tideline/infra/internal/disklog"
	"github.com/tideline-data/tideline/infra/internal/hdfs"
	"github.com/tideline-data/tideline/infra/internal/kafka"
	"github.com/tideline-data/tideline/infra/internal/redis"
	"github.com/tideline-data/tideline/infra/internal/s3lake"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Options says where the stores are. An empty address means the embedded
// adapter, in a folder under Data. docs/reference/stores.md gives the addresses' forms.
type Options struct {
	Project    string
	Data       string
	Kafka      string
	Lake       string
	ClickHouse string
	Redis      string
}

// LakeIn reports whether the lake's address has a scheme.
func (o Options) LakeIn(scheme string) bool {
	return strings.HasPrefix(strings.ToLower(o.Lake), scheme+"://")
}

// Open opens all four stores, or none. Its error names each one that cannot be
// reached, except Redis, which need not be up.
func Open(ctx context.Context, o Options) (store.Stores, error) {
	var s store.Stores
	var failures [4]error
	if o.Kafka == "" { // its lock keeps a second process out of the folder
		if err := keep(&s.Log)(disklog.Open(filepath.Join(o.Data, "log"))); err != nil {
			return s, err
		}
	}
	var opening sync.WaitGroup
	if o.Kafka != "" {
		opening.Go(func() { failures[0] = keep(&s.Log)(kafka.Open(ctx, o.Kafka, o.Project)) })
	}
	opening.Go(func() { failures[1] = keep(&s.Lake)(o.openLake(ctx)) })
	opening.Go(func() { failures[2] = keep(&s.Warehouse)(o.openWarehouse(ctx)) })
	opening.Go(func() { failures[3] = keep(&s.Cache)(o.openCache(ctx)) })
	opening.Wait()
	if err := errors.Join(failures[:]...); err != nil {
		return store.Stores{}, errors.Join(err, s.Close())
	}
	return s, nil
}

// MendLog makes an embedded log that is damaged one that opens, and says what it had lost. For any other it returns "".
func MendLog(o Options) (loss string, err error) {
	if o.Kafka != "" {
		return "", nil
	}
	return disklog.Mend(filepath.Join(o.Data, "log"))
}

// OpenLake opens only a project's lake, at an address as in Options.
func OpenLake(ctx context.Context, address, project string) (lake store.Lake, err error) {
	if address == "" {
		return nil, diag.New(diag.Usage, "the lake has no address")
	}
	err = keep(&lake)(Options{Project: project, Lake: address}.openLake(ctx))
	return lake, err
}

// OpenClickHouse opens only a project's warehouse there.
func OpenClickHouse(ctx context.Context, address, project string) (warehouse store.Warehouse, err error) {
	err = keep(&warehouse)(clickhouse.Open(ctx, address, project))
	return warehouse, err
}

// keep sets a store only if it opened, since an interface that holds a nil
// pointer is not nil.
func keep[Store any](in *Store) func(Store, error) error {
	return func(opened Store, err error) error {
		if err == nil {
			*in = opened
		}
		return err
	}
}

func (o Options) openLake(ctx context.Context) (store.Lake, error) {
	switch folder := strings.TrimPrefix(o.Lake, "file://"); {
	case o.Lake == "":
		return disklake.Open(filepath.Join(o.Data, "lake"))
	case filepath.IsAbs(folder) || strings.HasPrefix(folder, "."):
		return disklake.Open(filepath.Join(folder, o.Project))
	case o.LakeIn("s3"):
		return s3lake.Open(ctx, o.Lake, o.Project, cmp.Or(o.Data, os.TempDir()))
	case !o.LakeIn("hdfs"):
		return nil, diag.New(diag.Usage, "the address in --lake is neither in HDFS, in S3 nor a folder").
			WithHint("it looks like hdfs://namenode:8020/tideline, s3://bucket/tideline, /mnt/lake or ./lake")
	}
	return hdfs.Open(ctx, o.Lake, o.Project)
}

func (o Options) openWarehouse(ctx context.Context) (store.Warehouse, error) {
	if o.ClickHouse == "" {
		return diskhouse.Open(filepath.Join(o.Data, "warehouse"))
	}
	return clickhouse.Open(ctx, o.ClickHouse, o.Project)
}

func (o Options) openCache(ctx context.Context) (store.Cache, error) {
	if o.Redis == "" {
		return diskcache.Open(filepath.Join(o.Data, "cache"))
	}
	cache, err := redis.Open(o.Redis, o.Project)
	if err != nil {
		return nil, err
	}
	if err := cache.Ping(ctx); err != nil {
		slog.Warn("cannot reach Redis; answers are not cached, and LRU dimensions wait, until it is back", "error", err)
	}
	return cache, nil
}
