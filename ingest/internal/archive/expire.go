package archive

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
)

// Expire deletes a source's files of the days before one, and reports whether none is left. It makes no
// revision, since nothing that is served depends on them.
func (a *Archive) Expire(ctx context.Context, src string, from calendar.Day) (done bool, err error) {
	c, err := a.refresh(ctx, src)
	if err != nil || c.change != nil { // whose readers count on the files as they are
		return false, err
	}
	var days []calendar.Day
	next := c.nextIndex()
	next.Files = slices.DeleteFunc(c.files(), func(f source.File) bool {
		if f.Day < from {
			next.Removed, next.Expired, days = next.Removed+f.Rows, true, append(days, f.Day)
		}
		return f.Day < from
	})
	if len(days) == 0 {
		return true, nil
	}
	if err := a.commitIndex(ctx, src, c, next); err != nil {
		return false, err
	}
	now, err := a.refresh(ctx, src) // another process's index may have come first
	if err != nil {
		return false, err
	}
	done = !slices.ContainsFunc(now.files(), func(f source.File) bool { return f.Day < from })
	return done, errors.Join(a.dropHistory(ctx, src, c.generation), a.sweep(ctx, src, slices.Compact(days)))
}

// SweepAll removes the data files that can never count from all of a source's folders.
func (a *Archive) SweepAll(ctx context.Context, src string) error {
	days, err := a.folders(ctx, src)
	if err != nil {
		return err
	}
	return a.sweep(ctx, src, days)
}

// DropNotes removes the earlier indexes that have a Change which is to be forgotten.
func (a *Archive) DropNotes(ctx context.Context, src string, forget func(*Change) bool) error {
	c, err := a.refresh(ctx, src)
	if err != nil {
		return err
	}
	var unread error
	err = a.dropWhere(ctx, indexDir(src), func(name string) bool {
		if n, ok := numberOf(name); !ok || n >= c.generation {
			return false
		}
		x, err := readJSON[index](ctx, a.env.Lake, indexDir(src)+"/"+name)
		if !errors.Is(err, fs.ErrNotExist) {
			unread = errors.Join(unread, err)
		}
		return x != nil && x.Change != nil && forget(x.Change)
	})
	return errors.Join(err, unread)
}
