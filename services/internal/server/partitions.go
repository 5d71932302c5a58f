package server

import (
	"context"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// recoverRouting gives the ledger what it has lost of the sources' partitions.
func (s *Server) recoverRouting(ctx context.Context) error {
	for _, source := range s.Env.Project.Sources {
		known, err := catalog.RoutingOf(s.Env.Ledger.State(), source.Name)
		if err != nil {
			return err
		}
		if known == nil {
			if known, err = catalog.RoutingInLake(ctx, s.Env.Lake, source.Name); known != nil {
				err = s.Env.Ledger.Write(ctx, known.Entry(source.Name), catalog.RaiseMost(source.Name, known.Last()))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// raisePartitions records the sources that have more partitions than were declared, and marks all that ever
// had fewer. Their events go on to the former ones until the speed layer reads them all.
func (s *Server) raisePartitions(ctx context.Context, declared *plan.Project) error {
	for _, source := range s.Env.Project.Sources {
		routing, err := catalog.RoutingOf(s.Env.Ledger.State(), source.Name)
		if err != nil {
			return err
		}
		if old := declared.Source(source.Name); old != nil && old.Partitions < source.Partitions {
			entries := []store.Record{catalog.RaiseMost(source.Name, source.Partitions)}
			if routing == nil {
				first, err := catalog.Routing{}.WithSplit(ctx, s.Env.Lake, source.Name, calendar.Earliest, old.Partitions)
				if err != nil {
					return err
				}
				routing, entries = &first, append(entries, first.Entry(source.Name))
			}
			if err := s.Env.Ledger.Write(ctx, entries...); err != nil {
				return err
			}
		}
		source.Raised = routing != nil
	}
	return nil
}
