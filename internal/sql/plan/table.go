package plan

import (
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
)

// Kind says how a model is kept.
type Kind string

// The kinds of model.
const (
	Detail    Kind = "detail"    // as rows
	Aggregate Kind = "aggregate" // as mergeable states per day and group
	Derived   Kind = "derived"   // not at all: it is computed from its merged parents
)

// Table is a compiled model.
//
// A model that aggregates a stream and then goes on (HAVING, a ranking, a
// second GROUP BY) is a Derived table over Hidden Aggregate tables.
type Table struct {
	Name string `json:"name"`
	// Hash is 16 hex digits that change when the model's rows could: with its
	// plan, its ancestors' or the declarations of the columns that they read.
	Hash string `json:"hash"`
	Kind Kind   `json:"kind"`
	// Owner is the model that a hidden table is a part of; empty for a model.
	Owner string `json:"owner,omitempty"`

	Description string `json:"description,omitempty"`
	File        string `json:"file,omitempty"`
	SQL         string `json:"sql,omitempty"`
	Publish     string `json:"publish,omitempty"`
	Retention   int64  `json:"retention,omitempty"`
	// PublishKey, over Columns, is set if the published rows can change. They then go
	// out as upserts and tombstones. It is an Aggregate's group columns, and may be empty.
	PublishKey []int `json:"publish_key,omitzero"`

	// Columns is what a query sees.
	Columns []column.Field `json:"columns"`
	// Time is the time column among Columns (a timestamp or a date), or -1.
	Time int `json:"time"`
	// CutParents says, of a table without a time column, that its author means a
	// range of time to be that range of what it reads. It is no part of Hash.
	CutParents bool `json:"cut_parents,omitempty"`
	// Bucket is the span that one value of the time column, or of Layout.Time, stands for.
	Bucket calendar.Bucket `json:"bucket,omitzero"`
	// Measures marks, for each of Columns, those that are not group columns.
	Measures []bool `json:"measures,omitempty"`
	// Order, over Columns, is how answers are sorted unless they ask otherwise. It
	// changes no row, and so is no part of Hash.
	Order []Order `json:"order,omitempty"`

	// Reads names the sources, dimensions and tables that it reads itself.
	Reads []string `json:"reads"`
	// Sources and Dimensions name all that it depends on, through any ancestor.
	Sources    []string `json:"sources"`
	Dimensions []string `json:"dimensions,omitempty"`
	Reach      Reach    `json:"reach,omitzero"`
	// Code gives the version of each Go function and processor that its model names.
	Code map[string]string `json:"code,omitempty"`

	// Root computes the rows. For a Detail table it gives Columns and then any
	// hidden ones; for an Aggregate table, the rows that Grouping takes; for a
	// Derived table, Columns.
	Root *Node `json:"root"`
	// Day is the timestamp column of Root, never NULL, whose day a row belongs
	// to. It is unused in a Derived table.
	Day int `json:"day"`

	// Grouping turns Root's rows into stored rows. It is nil when they are
	// stored as they are, which is the case for a Detail table that never
	// retracts. One that does is grouped by all its columns, with a single Count.
	Grouping *Grouping `json:"grouping,omitempty"`
	// Finish computes an Aggregate table's Columns from the keys and then the
	// finished parts of one merged group.
	Finish []Expr `json:"finish,omitempty"`
	// Hop is set when the stored buckets are the panes of overlapping windows.
	Hop *Hop `json:"hop,omitempty"`
	// Layout is nil if the warehouse keeps nothing: for Derived and "store: false".
	Layout *Layout `json:"layout,omitempty"`
}

// Parents is the value of a model's time setting that sets CutParents.
const Parents = "parents"

// TimeChoices names the columns that could be the time column.
func (t *Table) TimeChoices() (names []string) {
	for _, f := range t.Columns {
		if f.Type == column.TimestampType || f.Type == column.DateType {
			names = append(names, f.Name)
		}
	}
	return names
}

// Hidden reports whether t is a part of a model, which users cannot name.
func (t *Table) Hidden() bool { return t.Owner != "" }

// Model returns the name under which users know t.
func (t *Table) Model() string {
	if t.Hidden() {
		return t.Owner
	}
	return t.Name
}

// Restates reports whether all the lookups behind a table's rows restate.
func (p *Project) Restates(t *Table) bool {
	all := true
	t.Root.Walk(func(n *Node) {
		if n.Lookup != nil {
			all = all && n.Lookup.Restates
		} else if n.Read != nil && p.Table(n.Read.Table) != nil {
			all = all && p.Restates(p.Table(n.Read.Table))
		}
	})
	return all
}

// Reach says which events decide a table's rows for a span of time: those from
// Before ahead of its start to After past its end. With Sessions, so do all
// events of the sessions that start within that. Either is calendar.Latest for no bound.
type Reach struct {
	Before   int64 `json:"before,omitempty"`
	After    int64 `json:"after,omitempty"`
	Sessions bool  `json:"sessions,omitempty"`
}

// Hop describes overlapping windows. One starts at each start of a window of
// length Slide, and covers Size/Bucket.Size panes in a row. Finish sees the
// window's start in place of the pane's.
type Hop struct {
	Slide int64 `json:"slide"`
	Size  int64 `json:"size"`
	// Cumulative, with Slide equal to Size, makes a window from each of those starts to
	// the end of each pane before the next. Finish sees the start of the window's last pane.
	Cumulative bool `json:"cumulative,omitempty"`
}

// Layout is the shape of a table's stored rows: Keys, then a column per state.
type Layout struct {
	// ID names this version of the table in the warehouse: its name, an
	// underscore and its hash, in lower-case ASCII letters, digits and underscores.
	ID     string         `json:"id"`
	Keys   []column.Field `json:"keys"`
	States []State        `json:"states,omitempty"`
	// Time is the timestamp among Keys that from and to select on, or -1. It is
	// a row's event time or the start of its bucket, and never NULL. A row's
	// day is one that its bucket overlaps.
	Time int `json:"time"`
	// Merges is set if rows with equal keys are one group.
	Merges bool `json:"merges,omitempty"`
	// Retracts is set if States[0] counts a group's rows, less its retractions.
	// A merged group in which that comes to zero does not exist.
	Retracts bool `json:"retracts,omitempty"`
	// Folds is set where a scan sees a Detail table as an aggregate. No state is then stored: each is made of
	// this key of every row, or with -1 of the row itself. Under Retracts a row counts as often as is stored.
	Folds []int `json:"-"`
}

// Types lists the types of the stored columns.
func (l *Layout) Types() []column.Type {
	types := column.Types(l.Keys)
	for _, s := range l.States {
		types = append(types, s.StoredType())
	}
	return types
}
