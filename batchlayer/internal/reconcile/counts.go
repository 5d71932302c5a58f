package reconcile

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Source follows a source's records from ingest to the day's events.
type Source struct {
	Source string `json:"source"`
	// Archived counts the day's records: OnTime and Late events, and Duplicate copies of them.
	Archived  int64 `json:"archived"`
	OnTime    int64 `json:"on_time"`
	Late      int64 `json:"late"`
	Duplicate int64 `json:"duplicate"`
	// AllDays is left out where ingest's counts are not known.
	AllDays *Totals `json:"all_days,omitempty"`
	// Problem says what does not add up.
	Problem string `json:"problem,omitempty"`
}

// Totals is a source's counts over all days: a rejected record has no day.
type Totals struct {
	Acknowledged int64 `json:"acknowledged"`
	Rejected     int64 `json:"rejected"`
	Archived     int64 `json:"archived"`
}

func (a *audit) count(ctx context.Context, s *plan.Source) (Source, error) {
	counts := Source{Source: s.Name}
	if err := a.countDay(ctx, s, &counts); err != nil || a.others.Intake == nil {
		return counts, err
	}
	// Events may be arriving, so the lake is counted between two looks at ingest.
	before, rejected, err := a.others.Intake(ctx, s.Name)
	if err != nil {
		return counts, err
	}
	archived, err := a.countArchived(ctx, s)
	if err != nil {
		return counts, err
	}
	after, _, err := a.others.Intake(ctx, s.Name)
	counts.AllDays = &Totals{Acknowledged: before, Rejected: rejected, Archived: archived}
	if before <= archived && archived <= after {
		counts.AllDays.Acknowledged = archived
	} else if counts.Problem == "" {
		counts.Problem = fmt.Sprintf("ingest acknowledged %d records, but the lake lists %d", before, archived)
	}
	return counts, err
}

func (a *audit) countArchived(ctx context.Context, s *plan.Source) (records int64, err error) {
	if err := a.engine.Archive.Settle(ctx); err != nil {
		return 0, err
	}
	holdings, err := a.engine.Archive.Holdings(ctx, s.Name)
	if err != nil {
		return 0, err
	}
	records = holdings.Removed
	for _, files := range holdings.Days {
		for _, file := range files {
			records += file.Rows
		}
	}
	return records, nil
}

// countDay reads the day's files, and checks them against what the lake lists.
func (a *audit) countDay(ctx context.Context, s *plan.Source, counts *Source) error {
	files, seen := a.holdings[s.Name].Days[a.day], map[xxh3.Uint128]struct{}{}
	var identity []byte
	copied := func(b *column.Batch, id []*column.Vector, row int32) bool {
		if len(id) == 0 || s.ChangeLog() || column.AllNull(id, row) {
			return false
		}
		identity = column.AppendKey(identity[:0], b.Cols, row)
		known := len(seen)
		seen[xxh3.Hash128(identity)] = struct{}{}
		return len(seen) == known
	}
	request := inputs.IdentityOf(s)
	request.Late = true
	for i, file := range files {
		if i > 0 && file.Partition != files[i-1].Partition {
			clear(seen)
		}
		var late int64
		err := a.engine.Archive.Scan(ctx, request, file, func(events source.Events) error {
			id := inputs.IDColumns(s, events.Batch)
			for _, row := range events.Batch.Sel {
				if events.Late[row] {
					late++
				}
				counts.add(copied(events.Batch, id, row), events.Late[row])
			}
			return nil
		})
		if err != nil {
			return err
		}
		if counts.Archived += file.Rows; late != file.Late {
			counts.Problem = fmt.Sprintf("%s is listed with %d late records, but has %d", file.Name, file.Late, late)
		}
	}
	return nil
}

func (s *Source) add(duplicate, late bool) {
	switch {
	case duplicate:
		s.Duplicate++
	case late:
		s.Late++
	default:
		s.OnTime++
	}
}
