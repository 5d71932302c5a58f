package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tideline-data/tideline/internal/base/api"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/models"
	"github.com/tideline-data/tideline/services/internal/server"
)

type modelChange struct {
	Model string `json:"model"`
	// Action is build, rebuild, switch (a derived model, which needs no work) or remove.
	Action string `json:"action"`
}

// showChanges is check --plan.
func showChanges(cmd *cobra.Command, client api.Client, next *plan.Project, asJSON bool) error {
	live, err := api.Get[server.Plan](cmd.Context(), client, "/v1/plan")
	if err != nil {
		return err
	}
	if err := models.Incompatible(cmp.Or(live.Declared, live.Project), next); err != nil {
		return err
	}
	changes := modelChanges(live.Project, next)
	if asJSON {
		return printJSON(cmd, map[string][]modelChange{"changes": changes})
	}
	for _, c := range changes {
		fmt.Fprintf(cmd.OutOrStdout(), "%-8s %s\n", c.Action, c.Model)
	}
	if len(changes) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "No model would be rebuilt.")
	}
	return nil
}

func modelChanges(live, next *plan.Project) []modelChange {
	changes := []modelChange{}
	changed := func(t *plan.Table) bool {
		return live.Table(t.Name) == nil || live.Table(t.Name).Hash != t.Hash || t.Kind != plan.Derived && !live.SamePartitions(next, t)
	}
	for _, t := range next.Tables {
		needsWork := func(part *plan.Table) bool {
			return part.Model() == t.Name && part.Kind != plan.Derived && changed(part)
		}
		switch {
		case t.Hidden() || !changed(t):
		case !slices.ContainsFunc(next.Tables, needsWork):
			changes = append(changes, modelChange{t.Name, "switch"})
		case live.Table(t.Name) == nil:
			changes = append(changes, modelChange{t.Name, "build"})
		default:
			changes = append(changes, modelChange{t.Name, "rebuild"})
		}
	}
	for _, t := range live.Tables {
		if !t.Hidden() && next.Table(t.Name) == nil {
			changes = append(changes, modelChange{t.Name, "remove"})
		}
	}
	return changes
}
