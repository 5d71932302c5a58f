package ingest

import (
	"context"

	"github.com/tideline-data/tideline/ingest/internal/record"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// SettlePartitions gives a source's topic the partitions that it declares, and sets its Raised. Events go
// on to the former ones until the speed layer reads them all.
func SettlePartitions(ctx context.Context, env platform.Env, s *plan.Source) error {
	topic := store.Topic{Name: record.Topic(s.Name), Partitions: s.Partitions}
	if err := env.Log.Create(ctx, topic); err != nil {
		return err
	}
	lineage, err := env.Log.Lineage(ctx, topic.Name, false)
	if err != nil {
		return err
	}
	had := len(lineage.Epochs)
	first, err := firstSplit(ctx, env, s.Name, had)
	if err != nil {
		return err
	}
	most, err := catalog.MostPartitions(env.Ledger.State(), s.Name)
	switch s.Raised = first < s.Partitions; {
	case err != nil:
		return err
	case max(most, had) > s.Partitions:
		return diag.New(diag.Conflict, "%s has %d partitions, and they can only be raised", s.Name, max(most, had)).
			WithHint("declare partitions: %d", max(most, had))
	case most < s.Partitions:
		err = env.Ledger.Write(ctx, catalog.Raise(s.Name, s.Partitions))
	}
	if topic.Grow = true; err != nil || had == s.Partitions {
		return err
	}
	return env.Log.Create(ctx, topic)
}

// firstSplit returns how many partitions a source began with. If neither the ledger nor the lake says, that is
// what its topic had: of two processes that start at once with different files, only one makes the topic.
func firstSplit(ctx context.Context, env platform.Env, source string, had int) (int, error) {
	state, err := env.Ledger.Sync(ctx)
	if err != nil {
		return 0, err
	}
	if splits, err := catalog.Splits(state, source); err != nil {
		return 0, err
	} else if len(splits) > 0 {
		return splits[0].Partitions, nil
	}
	entries, err := catalog.SplitsInLake(ctx, env.Lake, source)
	if err == nil && len(entries) == 0 {
		entries = make([]store.Record, 1)
		entries[0], err = catalog.NewSplit(ctx, env.Lake, source, calendar.Earliest, had)
	}
	if err == nil {
		err = env.Ledger.Write(ctx, entries...)
	}
	if err != nil {
		return 0, err
	}
	return firstSplit(ctx, env, source, had)
}
