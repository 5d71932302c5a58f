package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tideline-data/tideline/ingest/internal/archive"
	"github.com/tideline-data/tideline/ingest/internal/wire"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
)

// What a removal takes and gives.
type (
	// Matcher chooses the rows to remove.
	Matcher = archive.Matcher
	// Removal is the record of one.
	Removal = wire.Removal
	// Removals lists such records.
	Removals = wire.Removals
)

// The kinds of removal.
const (
	Unload  = wire.Unload
	Replace = wire.Replace
	Delete  = wire.Delete
	Erase   = wire.Erase
)

// Applied is the status of a removal that every table has.
const Applied = wire.Applied

// ErrUnsettled means that a source's last removal has yet to reach the tables, and be released.
var ErrUnsettled = archive.ErrUnsettled

const removalsFolder = "removals"

// Remove takes the matching rows, of all that is acknowledged so far, out of the lake, and announces the
// revision for the layers to take up. r has the Kind and whatever else is to be recorded; the Matcher is
// not. It returns r with the counts. With r.DryRun, or if no row matches, it changes and records nothing.
// admit, if not nil, may refuse what the removal comes to.
func (s *Service) Remove(ctx context.Context, m Matcher, r Removal, admit func(Removal) error) (Removal, error) {
	src := m.Source
	if most, err := catalog.MostPartitions(s.env.Ledger.State(), src.Name); err != nil {
		return r, err
	} else if most > src.Partitions {
		return r, diag.New(diag.Conflict, "%s has more partitions than this process's files say", src.Name).WithHint("restart it with the current ones")
	}
	ends, err := s.Feed().Ends(ctx, src)
	if err == nil {
		err = s.archive.Reach(ctx, map[string][]int64{src.Name: ends})
	}
	if err != nil {
		return r, err
	}
	r.Source, r.At = src.Name, s.env.Now().In(s.env.Project.Zone.Location())
	count := func(x archive.Extent) {
		r.Rows, r.Added, r.Total, r.Days = x.Rows, x.Added, x.Total, append([]calendar.Day{}, x.Days...)
		r.EveryRow = x.Rows > 0 && x.Rows == x.Total
	}
	if r.DryRun {
		extent, err := s.archive.Count(ctx, src.Name, m, r.With)
		count(extent)
		return r, err
	}
	known, err := catalog.Newest(s.env.Ledger.State())
	if err != nil {
		return r, err
	}
	edit := archive.Edit{Match: m, Show: r.With, Always: r.Load != "" || r.Purge, Note: func(x archive.Extent, revision int64) (json.RawMessage, error) {
		if count(x); x.Rows > 0 || r.Load != "" || r.Purge {
			r.ID, r.Revision = wire.NewID(), revision
		}
		if admit != nil {
			if err := admit(r); err != nil {
				return nil, err
			}
		}
		return json.Marshal(r)
	}}
	if err := s.archive.Revise(ctx, src.Name, known.Of(src.Name).Number, edit); err != nil {
		return r, err
	}
	return r, s.announce(ctx, src.Name)
}

// AnnounceRemovals finishes the part of Remove that follows the change to the lake, where a crash has come between.
func (s *Service) AnnounceRemovals(ctx context.Context) (err error) {
	for _, src := range s.env.Project.Sources {
		err = errors.Join(err, s.announce(ctx, src.Name))
	}
	return err
}

func (s *Service) announce(ctx context.Context, src string) error {
	revision, change, err := s.archive.Revision(ctx, src, 0)
	if diag.KindOf(err) == diag.Corrupt {
		return nil // the archiver reports a damaged lake
	} else if err != nil || revision.Number == 0 {
		return err
	}
	state, err := s.env.Ledger.Sync(ctx)
	if err != nil {
		return err
	}
	known, err := catalog.Newest(state)
	if err != nil || known.Of(src).Number >= revision.Number {
		return err
	}
	next := catalog.Revision{Source: src, Revision: revision, Purged: revision.Number}
	key := catalog.RevisionKey(src, revision.Number)
	if change == nil { // the ledger was lost, and no job can be told what has changed
		return s.env.Ledger.Write(ctx, ledger.Put(key, next))
	}
	r, err := removalIn(change)
	if err == nil && r.Load != "" {
		err = s.intake.Retire(ctx, src, r.Load, r.With)
	}
	if err != nil {
		return err
	}
	if next.Days = r.Days; !r.Purge && known.Of(src).Number == revision.Number-1 {
		next.Purged = known.Of(src).Purged
	}
	return s.env.Ledger.Write(ctx, archive.News(src), ledger.Put(removalsFolder+"/"+r.ID, r), ledger.Put(key, next))
}

func removalIn(change *archive.Change) (r Removal, err error) {
	if err := json.Unmarshal(change.Note, &r); err != nil {
		return r, diag.New(diag.Corrupt, "the lake's note of a removal is damaged: %w", err)
	}
	return r, nil
}

// ReleaseRemovals deletes the lake files that were kept until a removal had reached the tables.
func (s *Service) ReleaseRemovals(ctx context.Context) (err error) {
	for _, src := range s.env.Project.Sources {
		if failure := s.release(ctx, src.Name); failure != nil {
			err = errors.Join(err, fmt.Errorf("delete the former lake files of %s: %w", src.Name, failure))
		}
	}
	return err
}

func (s *Service) release(ctx context.Context, src string) error {
	settled, err := catalog.Settled(s.env.Ledger.State(), src)
	if settled == 0 {
		return err
	}
	revision, change, err := s.archive.Revision(ctx, src, settled)
	if change == nil || revision.Number > settled {
		return err
	}
	r, err := removalIn(change)
	if err != nil {
		return err
	}
	return s.archive.Release(ctx, src, revision.Number, r.Days)
}

// Removals lists all that have been made, oldest first.
func (s *Service) Removals(ctx context.Context) (Removals, error) {
	list := Removals{Removals: []Removal{}}
	state, err := s.env.Ledger.Sync(ctx)
	if err != nil {
		return list, err
	}
	byID, err := ledger.List[Removal](state, removalsFolder)
	if err != nil {
		return list, err
	}
	unsettled, err := catalog.Unsettled(state)
	for _, stored := range byID {
		r := *stored
		if r.Status = wire.Applied; unsettled.Of(r.Source).Number == r.Revision {
			r.Status = wire.Applying
		}
		list.Removals = append(list.Removals, r)
	}
	slices.SortFunc(list.Removals, func(a, b Removal) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Revision, b.Revision)) })
	return list, err
}

func (l logReader) Difference(ctx context.Context, r source.Request, partition int, below int64, pass source.Pass, emit func(*column.Batch) error) error {
	return l.s.archive.Difference(ctx, r, partition, below, pass, emit)
}
