package publish

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	writtenFolder = "batch/written"
	// Grace is how long rows outlive their publication, for queries under way.
	Grace = 10 * time.Minute
	// remembered is how long a run without rows stays on record, in case a
	// process that lost its lease is still inserting.
	remembered = calendar.DayLength
)

// written records, before its first insert, that a run id belongs to batch.
type written struct {
	At int64 `json:"at"`
}

func writtenKey(run store.Run) string {
	return writtenFolder + "/" + strconv.FormatUint(uint64(run), 10)
}

// leftover is a batch run's rows for a table and day.
type leftover struct {
	table string
	run   store.Run
	day   calendar.Day
}

func (p *Publisher) expired(t *plan.Table, day calendar.Day) bool {
	return t.Retention > 0 && p.env.Project.Zone.Start(day+1)+t.Retention <= p.env.Now().UnixMicro()
}

// expire gives up the rows that are past their retention, and those that were kept only for reconciliation.
func (p *Publisher) expire(inUse map[string]*plan.Table, published *catalog.Publication) (changed bool) {
	keep := p.env.Project.Batch.KeepSpeed
	for id, part := range published.Tables {
		if t := inUse[id]; t != nil && !part.Expired && p.expired(t, published.Day) {
			part.Expired, changed = true, true
		}
		if part.Previous != nil && (part.Expired || published.At+keep <= p.env.Now().UnixMicro()) {
			part.Previous, changed = nil, true
		}
		published.Tables[id] = part
	}
	return changed
}

// Sweep deletes the batch rows that were superseded, never published or past
// their retention when a Sweep at least Grace ago saw them. It is for one
// goroutine at a time.
func (p *Publisher) Sweep(ctx context.Context) error {
	if err := p.edit(ctx, p.expire); err != nil {
		return err
	}
	due, spent, err := p.survey(ctx)
	if err != nil || len(due) == 0 && len(spent) == 0 {
		return err
	}
	// Under the lease no run is about to publish, so what is unnamed stays so.
	return p.exclusively(ctx, func() {}, func(ctx context.Context, l *lease) error {
		due, spent, err := p.survey(ctx)
		if err != nil {
			return err
		}
		for id, segments := range due {
			if err := p.env.Warehouse.Delete(ctx, id, segments); err != nil {
				return err
			}
		}
		if len(spent) == 0 {
			return nil
		}
		return l.commit(ctx, spent...)
	})
}

// survey returns the rows to delete, by table, and the run records to remove.
func (p *Publisher) survey(ctx context.Context) (due map[string][]store.Segment, spent []store.Record, err error) {
	contents, err := p.env.Warehouse.Contents(ctx)
	if err != nil {
		return nil, nil, err
	}
	v, err := p.View(ctx)
	if err != nil {
		return nil, nil, err
	}
	ours, err := ledger.List[written](v.State, writtenFolder)
	if err != nil {
		return nil, nil, err
	}
	now, holding, unnamed := p.env.Now(), map[string]bool{}, map[leftover]time.Time{}
	due = map[string][]store.Segment{}
	for id, runs := range contents {
		for run, days := range runs {
			name := strconv.FormatUint(uint64(run), 10)
			if ours[name] == nil {
				continue
			}
			holding[name] = true
			for _, day := range days {
				rows := leftover{table: id, run: run, day: day}
				if named, err := rows.named(v); err != nil {
					return nil, nil, err
				} else if named {
					continue
				}
				if unnamed[rows] = p.unnamed[rows]; unnamed[rows].IsZero() {
					unnamed[rows] = now
				} else if now.Sub(unnamed[rows]) >= Grace {
					due[id] = append(due[id], store.Segment{Run: run, Days: calendar.Days{From: day, To: day + 1}, ToSeq: math.MaxInt64})
				}
			}
		}
	}
	p.unnamed = unnamed
	for name, record := range ours {
		if !holding[name] && now.UnixMicro()-record.At > remembered {
			spent = append(spent, ledger.Delete(writtenFolder+"/"+name))
		}
	}
	return due, spent, nil
}

func (l leftover) named(v catalog.View) (bool, error) {
	for job := range v.Jobs {
		if _, restated, err := v.SpeedDay(job, l.table, l.day); err != nil || restated != nil && restated.Run == l.run && v.Feeds(job, l.table) {
			return true, err
		}
	}
	published, err := v.Publication(l.day)
	if published == nil {
		return false, err
	}
	part := published.Tables[l.table]
	return part.Run == l.run && !part.Expired || part.Previous != nil && part.Previous.Run == l.run, nil
}
