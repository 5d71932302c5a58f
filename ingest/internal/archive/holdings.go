package archive

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/catalog"
)

// contents is a source's part of the lake at one moment. It never changes once shared.
type contents struct {
	source.Holdings
	marks      []record.Mark
	generation int64 // of the index that it builds on; 0 for none
	manifests  int   // read on top of that index
	staged     []source.File
	change     *Change
}

// contentsCache remembers a source's contents.
type contentsCache struct {
	turn   chan struct{} // held while reading the lake
	latest atomic.Pointer[contents]
	// asOf is the version of the source's ledger folder that latest is no older than.
	asOf atomic.Int64
}

func (a *Archive) cacheOf(src string) *contentsCache {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.caches[src] == nil {
		a.caches[src] = &contentsCache{turn: make(chan struct{}, 1)}
	}
	return a.caches[src]
}

// Holdings implements source.Archive. It goes to the lake only when the ledger
// has news of it.
func (a *Archive) Holdings(ctx context.Context, src string) (*source.Holdings, error) {
	s := a.cacheOf(src)
	fresh := s.asOf.Load() >= a.news(src)
	c := s.latest.Load()
	if c == nil || !fresh {
		var err error
		if c, err = a.refresh(ctx, src); err != nil {
			return nil, err
		}
	}
	return &c.Holdings, nil
}

func (a *Archive) news(src string) int64 {
	if a.env.Ledger == nil {
		return 0
	}
	return a.env.Ledger.State().Version(progressFolder(src))
}

// refresh reads what has been added to the lake.
func (a *Archive) refresh(ctx context.Context, src string) (*contents, error) {
	s := a.cacheOf(src)
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	news := a.news(src)
	c, err := a.newestIndex(ctx, src, s.latest.Load())
	if err == nil {
		c, err = a.widen(src, c)
	}
	if err == nil {
		c, err = a.follow(ctx, src, c)
	}
	if err != nil {
		return nil, err
	}
	s.latest.Store(c)
	s.asOf.Store(news)
	return c, nil
}

// newestIndex returns known, unless there is a later index than the one it builds on.
func (a *Archive) newestIndex(ctx context.Context, src string, known *contents) (*contents, error) {
	for missing := int64(0); ; {
		names, err := a.env.Lake.List(ctx, indexDir(src))
		if err != nil {
			return nil, err
		}
		var generation int64
		for _, name := range names {
			if n, ok := numberOf(name); ok {
				generation = max(generation, n)
			}
		}
		switch {
		case known != nil && known.generation >= generation:
			return known, nil
		case generation == 0:
			return a.empty(ctx, src)
		}
		x, err := readJSON[index](ctx, a.env.Lake, indexDir(src)+"/"+numbered(generation))
		if errors.Is(err, fs.ErrNotExist) && generation != missing {
			missing = generation // a later one has just replaced it
			continue
		}
		if err != nil {
			return nil, err
		}
		return (&contents{Holdings: source.Holdings{Revision: x.Revision, Removed: x.Removed, Expired: x.Expired}, generation: generation, change: x.Change}).with(x.Marks, x.Files, 0), nil
	}
}

// empty asks the lake for the partitions of a source that only another version of
// the project has.
func (a *Archive) empty(ctx context.Context, src string) (*contents, error) {
	partitions := 0
	if s := a.env.Project.Source(src); s != nil {
		partitions = s.Partitions
	} else {
		names, err := a.env.Lake.List(ctx, manifestsDir(src))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if p, err := strconv.Atoi(name); err == nil {
				partitions = max(partitions, p+1)
			}
		}
	}
	return new(contents).with(slices.Repeat([]record.Mark{record.Beginning}, partitions), nil, 0), nil
}

// widen gives c the partitions that have been added, whether or not this process's project has them.
func (a *Archive) widen(src string, c *contents) (_ *contents, err error) {
	most := 0
	if a.env.Ledger != nil {
		most, err = catalog.MostPartitions(a.env.Ledger.State(), src)
	}
	if s := a.env.Project.Source(src); s != nil {
		most = max(most, s.Partitions)
	}
	if most <= len(c.marks) {
		return c, err
	}
	return c.with(slices.Concat(c.marks, slices.Repeat([]record.Mark{record.Beginning}, most-len(c.marks))), nil, 0), err
}

// follow reads each partition's chain of manifests to its end.
func (a *Archive) follow(ctx context.Context, src string, c *contents) (*contents, error) {
	marks, read := slices.Clone(c.marks), 0
	var files []source.File
	for p := range marks {
		for {
			name := chainDir(src, p) + "/" + numbered(marks[p].Offset)
			m, err := readJSON[manifest](ctx, a.env.Lake, name)
			if errors.Is(err, fs.ErrNotExist) {
				break
			}
			if err != nil {
				return nil, err
			}
			if m.To.Offset <= marks[p].Offset {
				return nil, diag.New(diag.Corrupt, "lake file %s is damaged: it ends before it starts", name)
			}
			marks[p], files, read = m.To, append(files, m.Files...), read+1
		}
	}
	if read == 0 {
		return c, nil
	}
	return c.with(marks, files, read), nil
}

// with returns a copy of c that has more files.
func (c *contents) with(marks []record.Mark, files []source.File, manifests int) *contents {
	next := &contents{marks: marks, generation: c.generation, manifests: c.manifests + manifests, staged: slices.Clip(c.staged), change: c.change}
	next.Revision, next.Removed, next.Expired = c.Revision, c.Removed, c.Expired
	for _, m := range marks {
		next.Archived = append(next.Archived, m.Position)
	}
	added := map[calendar.Day][]source.File{}
	for _, f := range files {
		f.Listed = max(f.Listed, c.Revision.Number)
		if f.Staged != "" {
			next.staged, next.Removed = append(next.staged, f), next.Removed+f.Rows
		} else {
			added[f.Day] = append(added[f.Day], f)
		}
	}
	next.Days = make(map[calendar.Day][]source.File, len(c.Days)+len(added))
	maps.Copy(next.Days, c.Days)
	for day, more := range added {
		next.Days[day] = slices.Concat(c.Days[day], more)
		slices.SortFunc(next.Days[day], func(x, y source.File) int {
			return cmp.Or(cmp.Compare(x.Partition, y.Partition), cmp.Compare(x.FromOffset, y.FromOffset))
		})
	}
	return next
}

// files lists all files, staged ones last.
func (c *contents) files() (all []source.File) {
	for _, day := range slices.Sorted(maps.Keys(c.Days)) {
		all = append(all, c.Days[day]...)
	}
	return append(all, c.staged...)
}

// nextIndex returns an index that says all that c does, but names no file.
func (c *contents) nextIndex() *index {
	return &index{Version: version, Marks: c.marks, Revision: c.Revision, Removed: c.Removed - countRows(c.staged), Expired: c.Expired, Change: c.change}
}

func countRows(files []source.File) (rows int64) {
	for _, f := range files {
		rows += f.Rows
	}
	return rows
}
