package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
)

// ErrUnsettled means that the tables do not have a source's last revision yet.
var ErrUnsettled = errors.New("an earlier removal is still being applied")

// Change is how a revision differs from the one before.
type Change struct {
	// Note is the caller's, for whoever finishes its work after a crash.
	Note json.RawMessage `json:"note"`
	// Former are the files that had rows removed, and Gone hold just those rows.
	Former []source.File `json:"former,omitempty"`
	Gone   []source.File `json:"gone,omitempty"`
	// Shown are the files that were staged.
	Shown []source.File `json:"shown,omitempty"`
}

// Edit is a change to a source's archived events.
type Edit struct {
	Match Matcher
	// Show names a staged load whose rows are to count.
	Show string
	// Always makes a revision even if no row changes.
	Always bool
	// Note is asked for Change.Note, and may refuse the edit.
	Note func(x Extent, revision int64) (json.RawMessage, error)
}

// Revise makes the next revision of a source, by creating an index in which other files take the
// places of those that have matching rows. The old files stay until Release.
// after is the highest revision that is known elsewhere, which a restored lake may be behind.
func (a *Archive) Revise(ctx context.Context, src string, after int64, e Edit) error {
	for {
		c, err := a.refresh(ctx, src)
		if err != nil {
			return err
		}
		if c.change != nil {
			return diag.New(diag.Conflict, "%s: %w", src, ErrUnsettled)
		}
		number := max(after, c.Revision.Number) + 1
		next, failure := a.revise(ctx, src, c, number, e)
		if next == nil && failure == nil {
			return nil
		}
		if failure == nil {
			failure = a.commitIndex(ctx, src, c, next)
		}
		now, err := a.refresh(ctx, src)
		switch {
		case err != nil:
			return errors.Join(failure, err)
		case next != nil && now.Revision.Number == number && now.change != nil && bytes.Equal(now.change.Note, next.Change.Note):
			return failure
		case next != nil && now.Revision.Number >= number && now.change == nil:
			return diag.New(diag.Conflict, "another removal from %s was made at the same time", src).WithHint("tideline removals shows whether this one was too")
		case now.generation == c.generation:
			return failure
		}
		// Another index came first. If it is a compaction's, that may also have taken files away.
	}
}

// revise writes an edit's files, and returns the index that names them, or nil if nothing changes.
func (a *Archive) revise(ctx context.Context, src string, c *contents, number int64, e Edit) (*index, error) {
	files := c.files()
	matches, extent, err := a.survey(ctx, files, e.Match, e.Show)
	if err != nil {
		return nil, err
	}
	change := &Change{}
	if change.Note, err = e.Note(extent, number); err != nil || extent.Rows+extent.Added == 0 && !e.Always {
		return nil, err
	}
	splits, err := a.split(ctx, src, files, matches, c.generation+1)
	if err != nil {
		return nil, err
	}
	next := c.nextIndex()
	next.Revision, next.Removed, next.Change = source.Revision{Number: number, Floor: c.Archived}, next.Removed+extent.Rows, change
	if e.Match.Whole != nil {
		next.Revision.Whole = e.Match.Whole()
	}
	for i, f := range files {
		if s := splits[i]; s.gone.Rows > 0 {
			if f.Staged == "" {
				change.Former, change.Gone = append(change.Former, f), append(change.Gone, s.gone)
			}
			f, f.Revision = s.kept, number
		}
		if f.Rows > 0 && f.Staged != "" && f.Staged == e.Show {
			f.Staged, f.Revision = "", number
			change.Shown = append(change.Shown, f)
		}
		if f.Rows > 0 {
			next.Files = append(next.Files, f)
		}
	}
	return next, nil
}

// Revision returns a source's revision as this process last saw it in the lake, and its
// Change if that had not been released. It asks the lake only if it is behind a number.
func (a *Archive) Revision(ctx context.Context, src string, least int64) (source.Revision, *Change, error) {
	c := a.cacheOf(src).latest.Load()
	if c == nil || c.Revision.Number < least {
		var err error
		if c, err = a.refresh(ctx, src); err != nil {
			return source.Revision{}, nil, err
		}
	}
	return c.Revision, c.change, nil
}

// Release deletes what was kept for the readers of the revision before one, which has files on some days.
func (a *Archive) Release(ctx context.Context, src string, revision int64, days []calendar.Day) error {
	for {
		c, err := a.refresh(ctx, src)
		if err != nil {
			return err
		}
		if c.change == nil || c.Revision.Number != revision {
			return a.sweep(ctx, src, days)
		}
		next := c.nextIndex()
		next.Files, next.Change = c.files(), nil
		if err := a.commitIndex(ctx, src, c, next); err != nil {
			return err
		}
	}
}

// under returns the files for a reader of a revision: the former ones, if it is behind and they are still there.
func (c *contents) under(r source.Revision) *source.Holdings {
	if c.change == nil || r.Number >= c.Revision.Number {
		return &c.Holdings
	}
	unchanged := &contents{Holdings: source.Holdings{Days: maps.Clone(c.Days)}}
	for day, files := range unchanged.Days {
		unchanged.Days[day] = slices.DeleteFunc(slices.Clone(files), func(f source.File) bool { return f.Revision == c.Revision.Number })
	}
	return &unchanged.with(c.marks, c.change.Former, 0).Holdings
}
