package models

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/models/internal/config"
)

// Incompatible names each change from stored to next that stored data cannot follow.
func Incompatible(stored, next *plan.Project) error {
	var c changes
	const newProject = "give the project another name and data folder, and load the history again"
	c.compare("timezone", stored.Zone.String(), next.Zone.String(), "days are already stored in the old zone", newProject)
	for _, old := range stored.Sources {
		if now := next.Source(old.Name); now != nil {
			c.compareSources(old, now)
		}
	}
	for _, old := range stored.Dimensions {
		if now := next.Dimension(old.Name); now != nil {
			c.compare("key of dimension "+old.Name, typed(&old.Schema, old.Key), typed(&now.Schema, now.Key),
				"its snapshots are stored by the old one", "declare a dimension with another name")
		}
	}
	return errors.Join(c...)
}

type changes []error

func (c *changes) compare(what, old, now, reason, otherWay string) {
	if !strings.EqualFold(old, now) {
		*c = append(*c, diag.New(diag.Conflict, "%s cannot change from %s to %s: %s", what, old, now, reason).
			At(diag.Pos{File: config.File}).WithHint("change it back, or %s", otherWay))
	}
}

func (c *changes) compareSources(old, now *plan.Source) {
	const newSource = "declare a source with another name"
	of := " of source " + old.Name
	c.compare("time"+of, old.Time, now.Time, "its events are archived by the old one", newSource)
	c.compare("id"+of, typed(&old.Schema, old.ID), typed(&now.Schema, now.ID), "its events were told apart by the old one", newSource)
	if !slices.Equal(old.Key, old.ID) || !slices.Equal(now.Key, now.ID) { // otherwise the key only follows the id
		c.compare("key"+of, typed(&old.Schema, old.Key), typed(&now.Schema, now.Key), "its log is partitioned by the old one", newSource)
	}
	if now.Partitions < old.Partitions {
		c.compare("partitions"+of, strconv.Itoa(old.Partitions), strconv.Itoa(now.Partitions), "they can only be raised", newSource)
	}
	kinds := map[bool]string{false: "plain events", true: "a change log"}
	c.compare("format"+of, kinds[old.ChangeLog()], kinds[now.ChangeLog()], "its stored records would mean something else", newSource)
}

// typed lists columns with their types, on which the routing of a key depends.
func typed(s *plan.Schema, names []string) string {
	if len(names) == 0 {
		return "none"
	}
	parts := make([]string, len(names))
	for i, at := range s.Index(names...) {
		parts[i] = names[i] + " " + s.Columns[at].Type.String()
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
