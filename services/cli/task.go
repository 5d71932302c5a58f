package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tideline-data/tideline/batchlayer"
	"github.com/tideline-data/tideline/dim"
	"github.com/tideline-data/tideline/infra"
	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

var _ = register(newTask)

func newTask() *cobra.Command {
	return &cobra.Command{
		Use:    batchlayer.TaskCommand + " STAGE",
		Short:  "Run the tasks of a batch stage that Hadoop Streaming names on standard input",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return batchlayer.RunTask(cmd.Context(), args[0], openReaders, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
}

func openReaders(ctx context.Context, address string, p *plan.Project) (batchlayer.TaskReaders, error) {
	lake, err := infra.OpenLake(ctx, address, p.Name)
	if err != nil {
		return batchlayer.TaskReaders{}, err
	}
	return batchlayer.TaskReaders{
		Lake: lake, Archive: ingest.NewLakeReader(lake, p), Dimensions: dim.NewLakeReader(lake, p.Zone),
		Warehouse: func(ctx context.Context, address string) (store.Warehouse, error) {
			return infra.OpenClickHouse(ctx, address, p.Name)
		},
	}, nil
}
