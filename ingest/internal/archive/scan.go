package archive

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tideline-data/tideline/ingest/internal/lakefile"
	"github.com/tideline-data/tideline/ingest/internal/reshape"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
)

// Scan implements source.Archive. If compaction has replaced the file, before the
// scan or during it, the same rows are read from where they are now.
func (a *Archive) Scan(ctx context.Context, r source.Request, f source.File, emit func(source.Events) error) error {
	shape, err := reshape.New(r, a.env.Project.Zone)
	if err != nil {
		return err
	}
	if r.Seek != nil && a.lacks(ctx, f, r.Seek) {
		return nil
	}
	var sent, seen int64
	var refused error
	pass := func(_ *lakefile.Layout, b *column.Batch, e source.Events) error {
		done := min(max(sent-seen, 0), int64(b.N))
		if seen += int64(b.N); seen > sent {
			e.Batch.Sel, sent = b.Sel[done:], seen
			refused = emit(e)
		}
		return refused
	}
	var more []int
	if r.Late {
		more = append(more, lakefile.Late)
	}
	for files := []source.File{f}; ; seen = 0 {
		err := a.readEvents(ctx, shape, files, f.FromOffset, f.ToOffset, pass, more...)
		if err == nil && seen != f.Rows && !f.Partial {
			return diag.New(diag.Corrupt, "lake file %s has %d rows where its manifest says %d", f.Name, seen, f.Rows)
		}
		if err == nil || refused != nil {
			return err
		}
		now, lookup := a.successors(ctx, r.Source.Name, f)
		if lookup != nil || slices.Equal(now, files) {
			return err
		}
		if len(now) == 0 || slices.ContainsFunc(now, func(g source.File) bool { return g.Revision > max(f.Revision, f.Listed) }) {
			return diag.New(diag.Unavailable, "rows were removed from %s while it was being read", r.Source.Name).WithHint("try again")
		}
		files = now
	}
}

// lacks reports whether a file surely has no row that is sought. Reading it will tell what keeps it from opening.
func (a *Archive) lacks(ctx context.Context, f source.File, seek *source.Seek) (lacks bool) {
	return a.open(ctx, f, func(r *lakefile.Reader) error {
		lacks = r.Lacks(seek.Column, seek.Values)
		return nil
	}) == nil && lacks
}

// successors lists the files that now hold f's rows.
func (a *Archive) successors(ctx context.Context, src string, f source.File) ([]source.File, error) {
	c, err := a.refresh(ctx, src)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(c.Days[f.Day]), func(g source.File) bool {
		return g.Partition != f.Partition || g.ToOffset <= f.FromOffset || g.FromOffset >= f.ToOffset
	}), nil
}

// choice says which of a file's columns to read.
type choice func(*lakefile.Layout) func(int) bool

// readEvents is read for a shape. emit also gets the rows as stored, with more of the
// columns that every file has. The events say which are late if that column is among them.
func (a *Archive) readEvents(ctx context.Context, shape *reshape.Shape, files []source.File, from, to int64,
	emit func(*lakefile.Layout, *column.Batch, source.Events) error, more ...int,
) error {
	for i, f := range files {
		var arrivals *reshape.Arrivals
		choose := func(l *lakefile.Layout) func(int) bool {
			asked, extras := shape.Bind(l.Columns), slices.Clone(more)
			if shape.ChangeLog() {
				extras = append(extras, lakefile.Deleted)
			}
			if arrivals = shape.Arrivals(); arrivals != nil {
				extras = append(extras, lakefile.Offset, lakefile.Ingested)
			} else if shape.Ingested() != nil {
				extras = append(extras, lakefile.Ingested)
			}
			return func(i int) bool { return asked(i) || slices.Contains(extras, i-len(l.Columns)) }
		}
		noted := false
		err := a.read(ctx, files[i:i+1], from, to, choose, func(l *lakefile.Layout, b *column.Batch) error {
			if arrivals != nil && !noted {
				if err := a.noteDeletes(ctx, shape.Source(), arrivals, f, from, to); err != nil {
					return err
				}
				noted = true
			}
			e := source.Events{Batch: shape.Apply(withDeletes(l, b))}
			if late := b.Cols[l.At(lakefile.Late)]; late != nil {
				e.Late = flags(late)
			}
			for _, place := range shape.Ingested() {
				e.Batch.Cols[place] = b.Cols[l.At(lakefile.Ingested)]
			}
			if arrivals != nil {
				arrivals.Fill(e.Batch, b, origins(l, b, f))
			}
			return emit(l, b, e)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// noteDeletes shows arrivals some of a file's offsets and, if it needs them, the files that follow.
func (a *Archive) noteDeletes(ctx context.Context, src string, arrivals *reshape.Arrivals, f source.File, from, to int64) (err error) {
	const spanned = 3 // the most files of one day and partition that a delivery is in
	files := []source.File{f}
	if arrivals.Wide {
		rest := f
		rest.FromOffset, rest.ToOffset, to = max(from, f.FromOffset), math.MaxInt64, math.MaxInt64
		if files, err = a.successors(ctx, src, rest); err != nil {
			return err
		}
		if n := slices.IndexFunc(files, func(g source.File) bool { return g.ToOffset >= f.ToOffset }); n >= 0 {
			files = files[:min(n+spanned, len(files))]
		}
	}
	choose := func(l *lakefile.Layout) func(int) bool {
		id, extras := arrivals.Wants(l.Columns), []int{lakefile.Deleted, lakefile.Offset, lakefile.Ingested}
		return func(i int) bool { return id(i) || slices.Contains(extras, i-len(l.Columns)) }
	}
	return a.read(ctx, files, from, to, choose, func(l *lakefile.Layout, b *column.Batch) error {
		arrivals.Note(l.Columns, withDeletes(l, b), origins(l, b, f))
		return nil
	})
}

func origins(l *lakefile.Layout, b *column.Batch, f source.File) func(int32) reshape.Origin {
	ingested, offsets := b.Cols[l.At(lakefile.Ingested)].Ints, b.Cols[l.At(lakefile.Offset)].Ints
	return func(row int32) reshape.Origin {
		return reshape.Origin{Ingested: ingested[row], Offset: offsets[row], Day: f.Day}
	}
}

func withDeletes(l *lakefile.Layout, b *column.Batch) *column.Batch {
	if deleted := b.Cols[l.At(lakefile.Deleted)]; deleted != nil && slices.Contains(deleted.Ints, 1) {
		b.Retract = flags(deleted)
	}
	return b
}

func flags(v *column.Vector) []bool {
	set := make([]bool, len(v.Ints))
	for row, x := range v.Ints {
		set[row] = x != 0
	}
	return set
}

// read passes on the rows of files that have offsets from from up to, but without, to.
func (a *Archive) read(ctx context.Context, files []source.File, from, to int64, choose choice, emit func(*lakefile.Layout, *column.Batch) error) error {
	for _, f := range files {
		var refused error
		err := a.open(ctx, f, func(r *lakefile.Reader) error {
			return r.Read(from, to, choose(r.Layout), func(b *column.Batch) error {
				if refused = ctx.Err(); refused == nil {
					refused = emit(r.Layout, b)
				}
				return refused
			})
		})
		if refused != nil {
			return refused
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Archive) open(ctx context.Context, f source.File, use func(*lakefile.Reader) error) error {
	file, err := a.env.Lake.Open(ctx, f.Name)
	if err != nil {
		return fmt.Errorf("open lake file %s: %w", f.Name, err)
	}
	defer file.Close() //nolint:errcheck // only read
	r, err := lakefile.Open(file, file.Size())
	if err == nil {
		err = use(r)
	}
	if err != nil {
		return fmt.Errorf("lake file %s: %w", f.Name, err)
	}
	return nil
}
