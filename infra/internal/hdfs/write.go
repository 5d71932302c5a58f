package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
)

const folderMode = 0o755

// Create implements store.Lake.
func (l *Lake) Create(ctx context.Context, name string, data []byte) error {
	full, err := l.path(name)
	if err != nil {
		return err
	}
	return l.create(ctx, full, data)
}

func (l *Lake) create(ctx context.Context, target string, data []byte) error {
	var staged string
	err := l.do(ctx, func(c *client) error {
		staged = path.Join(l.root, stagingDir, rand.Text())
		if err := c.MkdirAll(staged, folderMode); err != nil {
			return err
		}
		file := &upload{ctx: ctx, lake: l, client: c, path: path.Join(staged, contentName), head: data}
		if err := file.create(); err != nil {
			return err
		}
		return file.close()
	})
	if err != nil {
		return err
	}
	var lost bool
	err = l.do(ctx, func(c *client) (err error) {
		lost, err = move(c, staged, target)
		return err
	})
	if err != nil || !lost {
		return err
	}
	_ = l.do(ctx, func(c *client) error { return c.RemoveAll(staged) }) // or else it is swept
	return &fs.PathError{Op: "create", Path: target, Err: fs.ErrExist}
}

// move renames staged to target, and reports whether another writer got there
// first. It can be repeated after a lost reply: only the winner's folder is gone.
func move(c *client, staged, target string) (lost bool, err error) {
	if err = c.Rename(staged, target); errors.Is(err, fs.ErrNotExist) {
		if err = c.MkdirAll(path.Dir(target), folderMode); err == nil {
			err = c.Rename(staged, target)
		}
	}
	if err == nil {
		return false, nil
	}
	if _, absent := c.Stat(target); absent != nil {
		return false, brief(err)
	}
	if _, err = c.Stat(staged); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Put implements store.Lake.
func (l *Lake) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	full, err := l.path(name)
	if err != nil {
		return err
	}
	var started bool // write can be called only once
	var callers error
	put := func(c *client) error {
		file := &upload{ctx: ctx, lake: l, client: c, path: full}
		if err := file.create(); err != nil {
			return err
		}
		started = true
		if failed := write(file); file.failed == nil {
			callers = failed
		}
		return file.close()
	}
	if err = l.try(ctx, put); err != nil && !started {
		err = l.try(ctx, put)
	}
	if started && (err != nil || callers != nil) {
		_ = l.Remove(ctx, name) // no manifest names it
	}
	if callers != nil {
		return callers
	}
	return l.failure(ctx, err)
}
