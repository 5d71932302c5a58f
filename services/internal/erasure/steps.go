package erasure

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tideline-data/tideline/batchlayer"
	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/base/api"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed"
)

// attempt is one try at one step of an erasure.
type attempt struct {
	*Eraser
	record  *Record
	sources []holder
	// who is nil once the order is gone.
	who *subject
}

// steps are in an order in which no copy is made again from one that is still there.
var steps = []struct {
	doing       string
	needsValues bool
	do          func(attempt, context.Context) error
}{
	{"rewriting lake files", true, attempt.eraseEvents},
	{"taking the rows out of the models", false, attempt.settle}, // whose lookups must still find what they did
	{"rewriting snapshots", true, attempt.eraseSnapshots},
	{"looking for models to replay", true, attempt.orderReplays},
	{"rewriting rejects", true, attempt.eraseRecords},
	{"replaying models", false, attempt.recompute},
	{"deleting old rows, state and reports", false, attempt.dropOldResults},
	{"trimming the log", false, attempt.trimLog},
	{"freeing the bytes", false, attempt.purge},
}

// takeStep takes the next step of the oldest erasure that is not done, and records how that went.
func (e *Eraser) takeStep(ctx context.Context) error {
	if err := e.awaitWork(ctx, true); err != nil {
		return err
	}
	state, err := e.Env.Ledger.Sync(ctx)
	if err != nil {
		return err
	}
	records, err := unfinished(state)
	if len(records) == 0 {
		return err
	}
	r := records[0]
	if r.Doing != steps[r.Step].doing {
		r.Doing = steps[r.Step].doing
		return e.Env.Ledger.Write(ctx, r.entry())
	}
	if err := e.try(ctx, &r); err != nil {
		r.Failure, r.FailedAt = api.ProblemOf(err), e.Env.Now()
		return errors.Join(fmt.Errorf("%s: %w", r.Doing, err), e.Env.Ledger.Write(ctx, r.entry()))
	}
	return e.Env.Ledger.Write(ctx, catalog.RaiseErased(), r.advanced(e.Env.Now()).entry())
}

func (r Record) advanced(now time.Time) Record {
	r.Step, r.Failure, r.FailedAt = r.Step+1, nil, time.Time{}
	if r.Step < len(steps) {
		r.Doing = steps[r.Step].doing
	} else {
		r.Status, r.Doing, r.Finished = Done, "", now.In(r.At.Location())
	}
	return r
}

func (e *Eraser) try(ctx context.Context, r *Record) error {
	a, step := attempt{Eraser: e, record: r}, steps[r.Step]
	if step.needsValues {
		o, err := e.readOrder(ctx, r.ID)
		if o == nil {
			return err
		}
		a.who = newSubject(o.Values, e.Env.Project.Zone)
	}
	return e.withSources(ctx, func(sources []holder) error {
		a.sources = sources
		return step.do(a, ctx)
	})
}

func (a attempt) eachSource(do func(holder) error) error {
	for _, s := range a.sources {
		if err := do(s); err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return nil
}

func (a attempt) eraseEvents(ctx context.Context) error {
	return a.eachSource(func(s holder) error {
		return a.remove(ctx, s, ingest.Removal{Kind: ingest.Erase}, func() (ingest.Matcher, error) {
			m, fields, err := s.matcher(ctx, a.who)
			return s.notingWhole(m, fields, a.who, a.Env.Project), err
		})
	})
}

// remove makes a removal, after those that are under way.
func (a attempt) remove(ctx context.Context, s holder, r ingest.Removal, matcher func() (ingest.Matcher, error)) error {
	for {
		m, err := matcher()
		if err == nil {
			_, err = s.ingest.Remove(ctx, m, r, nil)
		}
		if !errors.Is(err, ingest.ErrUnsettled) {
			return err
		}
		if err := a.settle(ctx); err != nil {
			return err
		}
	}
}

// settle is Settle for the former sources too.
func (a attempt) settle(ctx context.Context) error {
	service := a.sources[len(a.sources)-1].ingest
	if err := service.AnnounceRemovals(ctx); err != nil {
		return err
	}
	if err := a.Settle(ctx); err != nil {
		return err
	}
	return service.ReleaseRemovals(ctx)
}

func (a attempt) eraseRecords(ctx context.Context) error {
	if err := a.roll(ctx, a.topics()...); err != nil {
		return err
	}
	if err := a.eachSource(func(s holder) error { return s.ingest.EraseRecords(ctx, s.Name, a.who) }); err != nil {
		return err
	}
	return a.Env.Lake.Remove(ctx, ordersFolder+"/"+a.record.ID)
}

// topics names the ledger and ingest's topics.
func (a attempt) topics() []string {
	topics := []string{ledger.Topic}
	for _, s := range a.sources {
		topics = append(topics, ingest.Topics(s.Name)...)
	}
	return topics
}

// roll lists a log that refuses among the places that cannot be reached.
func (a attempt) roll(ctx context.Context, topics ...string) error {
	err := a.Env.Log.Roll(ctx, topics...)
	if !errors.Is(err, store.ErrKept) {
		return err
	}
	a.Env.Logger.Warn("erased records stay in Kafka's open segments", "reason", err)
	const place = "Kafka's open segments, until it closes them: it refuses to change the topics' segment.ms"
	if !slices.Contains(a.record.Unreachable, place) {
		a.record.Unreachable = append(slices.Clip(a.record.Unreachable), place)
	}
	return nil
}

func (a attempt) dropOldResults(ctx context.Context) error {
	if err := a.Speed.Scrub(ctx, a.roll); err != nil {
		return err
	}
	if err := a.Speed.AwaitEnded(ctx); err != nil {
		return err
	}
	if err := a.Speed.RemoveEnded(ctx); err != nil {
		return err
	}
	return a.Batch.Scrub(ctx, a.dropOldRows)
}

// dropOldRows deletes the warehouse's tables and rows that the catalog does not name. No batch run may be at work.
func (a attempt) dropOldRows(ctx context.Context) error {
	contents, err := a.Env.Warehouse.Contents(ctx)
	if err != nil {
		return err
	}
	state, err := a.Env.Ledger.Sync(ctx) // which thus knows every writer in contents
	if err != nil {
		return err
	}
	view, err := catalog.Read(state)
	if err != nil {
		return err
	}
	old, err := unnamedRows(view, contents)
	if err == nil {
		err = a.Warehouse.Revoke(ctx, old)
	}
	return err
}

func unnamedRows(view catalog.View, contents map[string]map[store.Run][]calendar.Day) (map[string][]store.Segment, error) {
	speedRuns, err := speed.Runs(view)
	if err != nil {
		return nil, err
	}
	unnamed := map[string][]store.Segment{}
	for id, runs := range contents {
		for run, days := range runs {
			for i := 0; i < len(days) && (speedRuns[run] == "" || !view.Feeds(speedRuns[run], id)); i++ {
				named, err := batchlayer.Names(view, id, run, days[i])
				if err != nil {
					return nil, err
				}
				if segments := unnamed[id]; named {
					continue
				} else if n := len(segments) - 1; n >= 0 && segments[n].Run == run && segments[n].Days.To == days[i] {
					segments[n].Days.To++
				} else {
					unnamed[id] = append(segments, store.Segment{Run: run, Days: calendar.Days{From: days[i], To: days[i] + 1}, ToSeq: math.MaxInt64})
				}
			}
		}
	}
	scrubbed, err := speed.Scrubbed(view)
	for id, segments := range scrubbed {
		if contents[id] != nil {
			unnamed[id] = append(unnamed[id], segments...)
		}
	}
	return unnamed, err
}

func (a attempt) trimLog(ctx context.Context) error {
	if err := a.roll(ctx, a.topics()...); err != nil {
		return err
	}
	return a.eachSource(func(s holder) error { return s.ingest.KeepOnlyArchive(ctx, s.Source) })
}

func (a attempt) purge(ctx context.Context) error {
	stores := []store.Space{a.Env.Lake, a.Env.Warehouse, a.Env.Cache, a.Env.Log}
	failures := make([]error, len(stores))
	var purges sync.WaitGroup
	for i, s := range stores {
		purges.Go(func() { failures[i] = s.Purge(ctx) })
	}
	purges.Wait()
	return errors.Join(failures...)
}
