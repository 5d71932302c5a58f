package sink

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// A helper inserts the rows of its lane as the sink does, and commits a Progress of its own, with only runs and
// positions. No query reads that: the sink waits for it, and takes the runs into the job's. The sink alone deletes rows.

func helpersFolder(id string) string { return job.Folder(id) + "/helpers" }

func helperKey(id string, lane int) string { return helpersFolder(id) + "/" + strconv.Itoa(lane) }

// Helpers returns the progress of those of a job's helpers that have begun, in no order.
func Helpers(state *ledger.State, id string) ([]*catalog.Progress, error) {
	all, err := ledger.List[catalog.Progress](state, helpersFolder(id))
	return slices.Collect(maps.Values(all)), err
}

// HelperPosition returns where the output begins that a helper has not committed.
func HelperPosition(state *ledger.State, id string, lane int) (int64, error) {
	p, err := ledger.Get[catalog.Progress](state, helperKey(id, lane))
	if p == nil {
		return 0, err
	}
	return p.Position, nil
}

func (s *sink) loadHelper(ctx context.Context, state *ledger.State) error {
	stored, err := ledger.Get[catalog.Progress](state, helperKey(s.spec.ID, s.lane))
	if err != nil {
		return err
	}
	if stored != nil {
		s.progress = *stored
	}
	s.progress.Runs = append(slices.Clone(s.progress.Runs), catalog.SinkRun{Run: s.run, From: s.progress.Offset})
	s.output = output{next: s.progress.Position, open: newEpoch(s.progress.Offset)}
	return s.loadTables(ctx, state)
}

func (s *sink) commitHelper(ctx context.Context, epochs []*epoch) error {
	if len(epochs) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last := epochs[len(epochs)-1]
	s.progress.Offset, s.progress.Position = last.to, last.position
	return s.write(ctx, s.progressEntry())
}

// tidyLane trims a helper's lane, and forgets its oldest run once the sink has all of it, and has discarded its tail.
func (s *sink) tidyLane(ctx context.Context) error {
	state := s.env.Ledger.State()
	position, err := HelperPosition(state, s.spec.ID, s.lane)
	if err != nil {
		return err
	}
	if err := s.trim(ctx, position); err != nil {
		return err
	}
	visible, err := catalog.View{State: state}.Progress(s.spec.ID)
	if err != nil {
		return err
	}
	garbage, err := ledger.Get[[]Garbage](state, GarbageKey(s.spec.ID))
	if garbage == nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	runs := s.progress.Runs
	for len(runs) > 1 && runs[1].From <= visible.Offset && hasTail(*garbage, runs[0].Run) {
		runs = runs[1:]
	}
	if len(runs) == len(s.progress.Runs) {
		return nil
	}
	s.progress.Runs = runs
	return s.write(ctx, s.progressEntry())
}

func hasTail(garbage []Garbage, run store.Run) bool {
	return slices.ContainsFunc(garbage, func(g Garbage) bool {
		return slices.ContainsFunc(g.Segments, func(s store.Segment) bool {
			return s.Run == run && s.Days == calendar.AllDays && s.ToSeq == math.MaxInt64
		})
	})
}

// awaitHelpers returns their progress once they have inserted some epochs.
func (s *sink) awaitHelpers(ctx context.Context, epochs []*epoch) (helpers []*catalog.Progress, err error) {
	if len(epochs) == 0 || s.spec.Helpers == 0 {
		return nil, nil
	}
	behind := func(p *catalog.Progress) bool { return p.Offset < epochs[len(epochs)-1].to }
	_, err = s.env.Ledger.Await(ctx, func(state *ledger.State) (bool, error) {
		helpers, err = Helpers(state, s.spec.ID)
		return len(helpers) == s.spec.Helpers && !slices.ContainsFunc(helpers, behind), err
	})
	return helpers, err
}

// adoptRuns makes the helpers' rows below the progress's Offset count. The caller holds mu.
func (s *sink) adoptRuns(helpers []*catalog.Progress) {
	for _, h := range helpers {
		for i, r := range h.Runs {
			if r.To = min(h.End(i), s.progress.Offset); r.From < r.To {
				s.progress.Runs = slices.DeleteFunc(s.progress.Runs, func(known catalog.SinkRun) bool { return known.Run == r.Run })
				s.progress.Runs = slices.Insert(s.progress.Runs, len(s.progress.Runs)-1, r)
			}
		}
	}
}

// discardHelpersTails discards what their ended runs have inserted and not committed.
func (u *upkeep) discardHelpersTails(ctx context.Context, state *ledger.State) error {
	helpers, err := Helpers(state, u.spec.ID)
	before := len(u.garbage)
	for _, h := range helpers {
		for i, r := range h.Runs[:len(h.Runs)-1] {
			if r.To = h.End(i); !hasTail(u.garbage, r.Run) {
				u.discardTail(r)
			}
		}
	}
	if len(u.garbage) == before {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.write(ctx, ledger.Put(GarbageKey(u.spec.ID), u.garbage))
}
