// Package plan is a compiled project as plain data. The compiler writes it, both
// layers and serving run it, and it is stored as JSON so that an old version of
// a model can keep running after its SQL has changed. A plan is read-only.
//
// Instants and lengths of time are microseconds throughout.
package plan

import (
	"cmp"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
)

// Version is the format version of a stored Project. One of version 1 can be queried, but
// its streams, which waited for a watermark, cannot be run.
const Version = 2

// Project is everything that tideline.yaml and the models say.
type Project struct {
	Version    int            `json:"version"`
	Name       string         `json:"name"`
	Zone       *calendar.Zone `json:"zone"`
	Batch      Schedule       `json:"batch"`
	Sources    []*Source      `json:"sources"`
	Dimensions []*Dimension   `json:"dimensions,omitempty"`
	// Tables holds the models, each after those that it reads.
	Tables []*Table `json:"tables,omitempty"`
}

// Schedule says when batch runs by itself.
type Schedule struct {
	Cron string `json:"cron,omitempty"` // five fields; empty for "off"
	// RestateWithin is how old a published day may be and still take corrections, or
	// be computed again by the scheduler; 0 for no limit.
	RestateWithin int64 `json:"restate_within,omitempty"`
	// KeepSpeed is how long speed rows stay after their day is published.
	KeepSpeed int64 `json:"keep_speed,omitempty"`
	// Webhook, if set, is sent each scheduled reconciliation.
	Webhook string `json:"webhook,omitempty"`
}

// OpenFrom returns the oldest day that is not a closed book at a moment.
func (p *Project) OpenFrom(now int64) calendar.Day {
	if p.Batch.RestateWithin == 0 {
		return calendar.AllDays.From
	}
	return p.Zone.DayOf(now - p.Batch.RestateWithin)
}

// Format is how a source's records are written.
type Format string

// The formats. Under FormatAuto a file or a request says whether it is JSON or CSV.
const (
	FormatAuto     Format = ""
	FormatJSON     Format = "json"
	FormatCSV      Format = "csv"
	FormatAvro     Format = "avro"
	FormatCombined Format = "combined"
	FormatDebezium Format = "debezium"
	FormatCanal    Format = "canal"
	FormatMaxwell  Format = "maxwell"
)

// ChangeLog reports whether the records are a database's changes.
func (f Format) ChangeLog() bool {
	return f == FormatDebezium || f == FormatCanal || f == FormatMaxwell
}

// Input is a declared column of a source or a dimension.
type Input struct {
	column.Field
	From   string `json:"from,omitempty"`   // a field name or dotted path; empty for Name
	Format string `json:"format,omitempty"` // epoch_s, epoch_ms, epoch_us, epoch_ms_local or a strptime pattern
	// With names fields whose text follows From's, as a time of day does its date.
	With []string `json:"with,omitempty"`
	// Zone is that of times written without one, if it is not the project's.
	Zone string `json:"timezone,omitempty"`
}

// Source returns the name of the column's field.
func (in Input) Source() string { return cmp.Or(in.From, in.Name) }

// Dialect settles what a file cannot say about itself. Empty means "detect".
type Dialect struct {
	Encoding    string `json:"encoding,omitempty"`     // utf-8, utf-16le, utf-16be, gb18030 or windows-1252
	Delimiter   string `json:"delimiter,omitempty"`    // one character
	DecimalMark string `json:"decimal_mark,omitempty"` // "." or ","
	DateOrder   string `json:"date_order,omitempty"`   // dmy or mdy
}

// Schema is what sources and dimensions share: how records become rows.
type Schema struct {
	Name    string  `json:"name"`
	Columns []Input `json:"columns"`
	Format  Format  `json:"format,omitempty"`
	Dialect Dialect `json:"dialect,omitzero"`
}

// Fields lists the names and types of the columns.
func (s *Schema) Fields() []column.Field {
	fields := make([]column.Field, len(s.Columns))
	for i, c := range s.Columns {
		fields[i] = c.Field
	}
	return fields
}

// Index returns the positions of the named columns, with -1 for an unknown one.
func (s *Schema) Index(names ...string) []int {
	fields, at := s.Fields(), make([]int, len(names))
	for i, name := range names {
		at[i] = column.Find(fields, name)
	}
	return at
}

// Source is a stream of events.
type Source struct {
	Schema
	Time           string   `json:"time"`
	ID             []string `json:"id,omitempty"`
	Key            []string `json:"key,omitempty"` // already defaulted to ID
	Lateness       int64    `json:"lateness"`
	Idle           int64    `json:"idle,omitempty"`
	Partitions     int      `json:"partitions"`
	Topic          string   `json:"topic,omitempty"`
	DropUndeclared bool     `json:"drop_undeclared,omitempty"`
	// Raised is set if it once had fewer Partitions, so that the events of one key may be in several.
	Raised bool `json:"raised,omitempty"`
	// Retention is how long its events are kept; 0 for ever.
	Retention int64 `json:"retention,omitempty"`
	// Table chooses a change log's table, as [DATABASE.]NAME with * for any text.
	Table string `json:"table,omitempty"`
	// Versioned is set if it was declared as a dimension fed by a change log. Its ID is then
	// that dimension's key, and Time is empty: its events have only their CommittedAt.
	Versioned bool `json:"versioned,omitempty"`
}

// ChangeLog reports whether later records replace and delete earlier ones.
func (s *Source) ChangeLog() bool { return s.Format.ChangeLog() }

// Dimension is a table kept as daily snapshots.
type Dimension struct {
	Schema
	Key       []string `json:"key"`
	LRU       bool     `json:"lru,omitempty"`
	CacheRows int      `json:"cache_rows,omitempty"` // the bound of the LRU cache
	Lag       int      `json:"lag"`                  // days
}

func find[T any](list []*T, name string, nameOf func(*T) string) *T {
	for _, item := range list {
		if nameOf(item) == name {
			return item
		}
	}
	return nil
}

// Source returns the source with this name, or nil.
func (p *Project) Source(name string) *Source {
	return find(p.Sources, name, func(s *Source) string { return s.Name })
}

// Dimension returns the dimension with this name, or nil.
func (p *Project) Dimension(name string) *Dimension {
	return find(p.Dimensions, name, func(d *Dimension) string { return d.Name })
}

// Table returns the model with this name, or nil.
func (p *Project) Table(name string) *Table {
	return find(p.Tables, name, func(t *Table) string { return t.Name })
}

// Stored lists the tables whose rows the warehouse keeps.
func (p *Project) Stored() []*Table {
	var stored []*Table
	for _, t := range p.Tables {
		if t.Layout != nil {
			stored = append(stored, t)
		}
	}
	return stored
}

// SamePartitions reports whether the sources of next's table have as many partitions in p, as far as p has them.
func (p *Project) SamePartitions(next *Project, t *Table) bool {
	return !slices.ContainsFunc(t.Sources, func(name string) bool {
		return p.Source(name) != nil && p.Source(name).Partitions != next.Source(name).Partitions
	})
}
