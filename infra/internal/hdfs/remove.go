package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
)

// The name node does not know where a half-written block is. If its file is deleted, the data
// nodes keep the bytes until their next full report, in up to six hours. So such a file is
// closed by a lease recovery first. That takes seconds, for which it is set aside in stagingDir.
const (
	discardedPrefix = "discarded-"
	recoveryTimeout = time.Minute
)

// Remove implements store.Lake.
func (l *Lake) Remove(ctx context.Context, name string) error {
	full, err := l.path(strings.TrimSuffix(name, "/"))
	if err != nil {
		return err
	}
	return l.do(ctx, func(c *client) error { return l.remove(c, full) })
}

func (l *Lake) remove(c *client, full string) error {
	err := c.Walk(full, func(file string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			err = l.discardIfOpen(c, file)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.RemoveAll(full)
}

func (l *Lake) discardIfOpen(c *client, file string) error {
	if closed, err := c.RecoverLease(file); closed || err != nil {
		return err
	}
	staging := path.Join(l.root, stagingDir)
	if err := c.MkdirAll(staging, folderMode); err != nil {
		return err
	}
	return c.Rename(file, path.Join(staging, discardedPrefix+rand.Text()))
}

// Purge implements store.Lake. Removals go past the trash, and data nodes drop the blocks by themselves.
func (l *Lake) Purge(ctx context.Context) error {
	return l.do(ctx, func(c *client) error {
		staging := path.Join(l.root, stagingDir)
		entries, err := c.ReadDir(staging)
		for _, entry := range entries {
			if err == nil && strings.HasPrefix(entry.Name(), discardedPrefix) {
				err = removeOnceClosed(ctx, c, path.Join(staging, entry.Name()))
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// removeOnceClosed gives up on a recovery that waits for a dead data node, which makes a full report when it is back.
func removeOnceClosed(ctx context.Context, c *client, file string) error {
	for deadline := time.Now().Add(recoveryTimeout); ; {
		closed, err := c.RecoverLease(file)
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case err != nil || closed || time.Now().After(deadline):
			return c.RemoveAll(file)
		case !retry.Sleep(ctx, 4*time.Second): // over a data node's heartbeat, or each try would cancel the last
			return ctx.Err()
		}
	}
}
