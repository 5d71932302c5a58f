package archive

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// checkpoint is how far a source's topic had been taken in, and where the source's
// log ended after that. Once the lake has reached those ends, the topic need not be
// read again from any earlier, even if the log is lost.
type checkpoint struct {
	Cursor json.RawMessage `json:"cursor"`
	Ends   []int64         `json:"ends"`
}

// checkpoint returns nil for a source without a topic.
func (w *archiver) checkpoint(ctx context.Context) (_ *checkpoint, err error) {
	if w.source.Topic == "" {
		return nil, nil
	}
	c := &checkpoint{}
	if c.Cursor, err = w.InboxCursor(ctx, w.source.Name); err != nil {
		return nil, err
	}
	most, err := catalog.MostPartitions(w.env.Ledger.State(), w.source.Name)
	c.Ends = make([]int64, max(most, w.source.Partitions))
	for p := 0; p < len(c.Ends) && err == nil; p++ {
		_, c.Ends[p], err = w.env.Log.Bounds(ctx, record.Partition(w.source.Name, p))
	}
	return c, err
}

// ArchivedCursor returns the last of InboxCursor's results before which all is in the lake, or nil.
func (a *Archive) ArchivedCursor(ctx context.Context, src string) (json.RawMessage, error) {
	marks, err := a.LakeMarks(ctx, src)
	if err != nil {
		return nil, err
	}
	var best json.RawMessage
	furthest := int64(-1)
	for p := range marks {
		names, err := a.env.Lake.List(ctx, chainDir(src, p))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if _, ok := numberOf(name); !ok {
				continue
			}
			m, err := readJSON[manifest](ctx, a.env.Lake, chainDir(src, p)+"/"+name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			if m != nil && m.Inbox.reach(marks) > furthest {
				best, furthest = m.Inbox.Cursor, m.Inbox.reach(marks)
			}
		}
	}
	return best, nil
}

// reach orders the checkpoints that marks cover, and is -1 for any other.
func (c *checkpoint) reach(marks []record.Mark) (sum int64) {
	if c == nil || len(c.Ends) > len(marks) {
		return -1
	}
	for p, end := range c.Ends {
		if sum += end; end > marks[p].Offset {
			return -1
		}
	}
	return sum
}

// LakeMarks asks the lake how far each partition is archived. The result is read-only.
func (a *Archive) LakeMarks(ctx context.Context, src string) ([]record.Mark, error) {
	c, err := a.refresh(ctx, src)
	if err != nil {
		return nil, err
	}
	return c.marks, nil
}

// Restart returns the ledger entries that have a source's archivers go on from marks.
func Restart(src string, marks []record.Mark) []store.Record {
	entries := []store.Record{ledger.Delete(wantedFolder + "/" + src)}
	for p, mark := range marks {
		entries = append(entries, ledger.Put(progressKey(src, p), progress{Mark: mark}))
	}
	return entries
}
