package archive

import (
	"context"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/ingest/internal/lakefile"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
)

// filesAtOnce is how many files a removal reads or writes side by side.
const filesAtOnce = 4

// Matcher chooses stored rows. Each is tested by itself: copies of an event, and a change log's messages.
type Matcher struct {
	// Request has the columns that Select takes. It may name reshape.Undeclared.
	source.Request
	Days calendar.Days
	// Staged includes the rows of loads that have yet to replace another.
	Staged bool
	// Select returns those of b's selected rows that match, in order. It is called from one goroutine at a time.
	Select func(b *column.Batch) ([]int32, error)
	// Whole, if set, is asked for the revision's once Select has seen every row.
	Whole func() string
}

// Extent is what an edit comes to.
type Extent struct {
	// Rows match, of the Total that the source has. Added are staged, and would be shown.
	Rows, Total, Added int64
	// Days lists, in order, those that have such rows.
	Days []calendar.Day
}

// Count returns what an edit would come to, if it were made now.
func (a *Archive) Count(ctx context.Context, src string, m Matcher, show string) (Extent, error) {
	c, err := a.refresh(ctx, src)
	if err != nil {
		return Extent{}, err
	}
	_, extent, err := a.survey(ctx, c.files(), m, show)
	return extent, err
}

// survey lists the matching rows of each file, by their numbers in it.
func (a *Archive) survey(ctx context.Context, files []source.File, m Matcher, show string) (matches [][]int32, extent Extent, err error) {
	matches = make([][]int32, len(files))
	var selecting sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	for i, f := range files {
		if !m.Days.Has(f.Day) || f.Staged != "" && !m.Staged {
			continue
		}
		var before int32
		group.Go(func() error {
			return a.Scan(ctx, m.Request, f, func(e source.Events) error {
				selecting.Lock()
				defer selecting.Unlock()
				rows, err := m.Select(e.Batch)
				for _, row := range rows {
					matches[i] = append(matches[i], before+row-e.Batch.Sel[0])
				}
				before += int32(e.Batch.Len())
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, extent, err
	}
	for i, f := range files {
		rows, shown := int64(len(matches[i])), show != "" && f.Staged == show
		if extent.Rows += rows; f.Staged == "" {
			extent.Total += f.Rows
		} else if shown {
			extent.Added += f.Rows - rows
		}
		if rows > 0 || shown {
			extent.Days = append(extent.Days, f.Day)
		}
	}
	slices.Sort(extent.Days)
	extent.Days = slices.Compact(extent.Days)
	return matches, extent, nil
}

// halves is a file divided. One that has no rows has no file.
type halves struct{ kept, gone source.File }

// split divides the files that have matches, into files for the index of a generation.
func (a *Archive) split(ctx context.Context, src string, files []source.File, matches [][]int32, generation int64) ([]halves, error) {
	splits := make([]halves, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	for i, f := range files {
		switch int64(len(matches[i])) {
		case 0:
		case f.Rows:
			splits[i].gone = f
		default:
			group.Go(func() (err error) {
				splits[i], err = a.splitFile(ctx, src, f, matches[i], generation)
				return err
			})
		}
	}
	return splits, group.Wait()
}

// splitFile streams the rows that are kept. The others wait in memory, compressed.
func (a *Archive) splitFile(ctx context.Context, src string, f source.File, matches []int32, generation int64) (h halves, err error) {
	err = a.open(ctx, f, func(r *lakefile.Reader) error {
		from := origin{partition: f.Partition, flush: f.FromOffset, generation: generation, layout: r.Layout.Fingerprint()}
		kept, gone := &draft{File: f}, &draft{File: f}
		for _, d := range []*draft{kept, gone} {
			d.Name, d.Rows, d.Late = from.newName(src, f.Day), 0, 0
		}
		gone.out = lakefile.NewWriter(r.Layout, &gone.data)
		err := a.put(ctx, kept.Name, func(to io.Writer) error {
			kept.out = lakefile.NewWriter(r.Layout, to)
			return deal(r, f, matches, kept, gone)
		})
		if err != nil {
			return err
		}
		h = halves{kept.File, gone.File}
		return a.put(ctx, gone.Name, gone.data.writeTo)
	})
	return h, err
}

// deal writes each row of a file to one of two drafts, and completes them.
func deal(r *lakefile.Reader, f source.File, matches []int32, kept, gone *draft) error {
	err := r.Read(f.FromOffset, f.ToOffset, func(int) bool { return true }, func(b *column.Batch) error {
		late := b.Cols[r.Layout.At(lakefile.Late)].Ints
		for _, row := range b.Sel {
			d := kept
			if gone.Rows < int64(len(matches)) && int64(matches[gone.Rows]) == kept.Rows+gone.Rows {
				d = gone
			}
			d.rows, d.Rows, d.Late = append(d.rows, row), d.Rows+1, d.Late+late[row]
		}
		for _, d := range []*draft{kept, gone} {
			if err := d.out.Write(b.Where(d.rows)); err != nil {
				return err
			}
			d.rows = d.rows[:0]
		}
		return nil
	})
	if err == nil && kept.Rows+gone.Rows != f.Rows {
		return diag.New(diag.Corrupt, "it has %d rows where its manifest says %d", kept.Rows+gone.Rows, f.Rows)
	}
	for _, d := range []*draft{kept, gone} {
		if err == nil {
			err = d.out.Close()
		}
		d.Bytes = d.out.Written()
	}
	return err
}
