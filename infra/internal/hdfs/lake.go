// Package hdfs is the lake on HDFS.
//
// A file written by Put is a plain file that any Hadoop tool can read. A file
// written by Create is a folder with one file in it, prepared elsewhere and then
// renamed: HDFS lets a rename replace a file but never a folder that has content.
// An exclusive create would also have one winner, but a winner that died would
// leave its name taken by half a file.
package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tideline-data/tideline/infra/internal/remote"
	"github.com/tideline-data/tideline/internal/base/diag"
)

const (
	format     = "lake 1"
	formatName = ".format"
	stagingDir = ".staging"
	// contentName is the file in a folder made by Create. Hadoop's readers skip it.
	contentName = "_content"

	reachTimeout = 8 * time.Second
	// abandonedAfter is how long an unfinished Create may lie in stagingDir.
	abandonedAfter = time.Hour
)

// Lake implements store.Lake.
type Lake struct {
	address *remote.Address
	root    string
	clients *clients
	stop    context.CancelFunc
}

// Open connects to HDFS and opens or makes the project's folder.
func Open(ctx context.Context, address, project string) (*Lake, error) {
	a, err := syntax.Parse(address)
	if err != nil {
		return nil, err
	}
	l := &Lake{address: a, root: path.Join("/", a.Path, project), clients: new(clients)}
	if l.clients.options, err = clientOptions(a); err != nil {
		return nil, err
	}
	l.clients.alive, l.stop = context.WithCancel(context.Background())
	if err := l.prepare(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lake) prepare(ctx context.Context) error {
	probe, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if err := l.try(probe, l.sweep); err != nil {
		return diag.New(diag.Unavailable, "cannot reach HDFS at %s: %w", l.address, brief(err)).
			WithHint("check that it is running, and the address and user in --lake")
	}
	marker := path.Join(l.root, formatName)
	found, err := l.read(ctx, marker)
	if errors.Is(err, fs.ErrNotExist) {
		if err = l.create(ctx, marker, []byte(format+"\n")); err == nil || errors.Is(err, fs.ErrExist) {
			found, err = l.read(ctx, marker) // which also shows that data nodes can be reached
		}
	}
	if have := strings.TrimSpace(string(found)); err == nil && have != format {
		return diag.New(diag.Corrupt, "%s in HDFS has the format %.40q; this release reads %q", l.root, have, format).
			WithHint("run the release that wrote it, or choose another folder")
	}
	return err
}

// sweep removes what writers that died left unfinished.
func (l *Lake) sweep(c *client) error {
	staging := path.Join(l.root, stagingDir)
	entries, err := c.ReadDir(staging)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if err == nil && time.Since(entry.ModTime()) > abandonedAfter {
			err = c.RemoveAll(path.Join(staging, entry.Name()))
		}
	}
	return err
}

// Close cuts every connection.
func (l *Lake) Close() error {
	l.stop()
	l.clients.dropIdle()
	if kerberos := l.clients.options.KerberosClient; kerberos != nil {
		kerberos.Destroy()
	}
	return nil
}

// HadoopURI names a file as Hadoop's tools do. It leaves the name nodes to their
// settings, where a pair of them goes by one name.
func (l *Lake) HadoopURI(name string) string { return "hdfs://" + path.Join(l.root, name) }

func (l *Lake) path(name string) (string, error) {
	if !fs.ValidPath(name) || strings.Contains("/"+name, "/.") {
		return "", fmt.Errorf("lake name %q: %w", name, fs.ErrInvalid)
	}
	return path.Join(l.root, name), nil
}

// sound reports whether a client that returned err can be used again.
func sound(err error) bool {
	return err == nil || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist)
}

// try calls f with a client, whose connections are cut if ctx ends.
func (l *Lake) try(ctx context.Context, f func(*client) error) error {
	c, err := l.clients.borrow(ctx)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, c.cut)
	err = f(c)
	l.release(c, stop(), err)
	return err
}

func (l *Lake) release(c *client, intact bool, err error) {
	if intact && sound(err) {
		l.clients.giveBack(c)
		return
	}
	if c.drop(); intact {
		l.clients.dropIdle()
	}
}

// do is try for an f that can be repeated: a pooled client may have lost its
// connection, or its name node may have become the standby.
func (l *Lake) do(ctx context.Context, f func(*client) error) error {
	err := l.try(ctx, f)
	if !sound(err) && ctx.Err() == nil {
		err = l.try(ctx, func(c *client) error {
			c.useLongTimeout()
			return f(c)
		})
	}
	return l.failure(ctx, err)
}

func (l *Lake) failure(ctx context.Context, err error) error {
	switch {
	case sound(err):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, fs.ErrPermission):
		return diag.New(diag.Unavailable, "HDFS at %s: %w", l.address, err).
			WithHint("let the user %s write to %s, or name another as hdfs://USER@HOST", l.clients.options.User, l.root)
	}
	return diag.New(diag.Unavailable, "HDFS at %s: %w", l.address, brief(err))
}

// brief drops a Java stack trace. It also hides the cause, so that a connection
// that ended is never taken for io.EOF, the end of a file.
func brief(err error) error {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(line)
}

// List implements store.Lake.
func (l *Lake) List(ctx context.Context, dir string) (names []string, err error) {
	full := l.root
	if dir = strings.TrimSuffix(dir, "/"); dir != "" && dir != "." {
		if full, err = l.path(dir); err != nil {
			return nil, err
		}
	}
	var entries []fs.FileInfo
	err = l.do(ctx, func(c *client) (err error) {
		entries, err = c.ReadDir(full)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names, nil
}
