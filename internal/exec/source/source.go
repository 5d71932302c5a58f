// Package source is how the layers read what ingest has taken in: events in log
// order for speed, events by day for batch, and dimensions for both.
package source

import (
	"context"
	"time"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/sql/plan"
)

// Clock is a partition's event clock. It depends on the log alone.
type Clock struct {
	// Time is the greatest event time so far, never ahead of its ingestion.
	Time int64 `json:"time"`
	// Watermark never falls, and an event dated before it is late.
	Watermark int64 `json:"watermark"`
}

// Position is a place in a partition, with the clock as it stands there.
type Position struct {
	Offset int64 `json:"offset"`
	Clock  Clock `json:"clock"`
}

// Beginning is the position before a partition's first record.
var Beginning = Position{Clock: Clock{Time: calendar.Earliest, Watermark: calendar.Earliest}}

// Events is rows of one partition, duplicates included. Rows with equal event
// times come in log order, within a batch and from one batch to the next.
type Events struct {
	// Batch has the columns asked for. In a change log, Retract marks a delete,
	// and any other row is the new version of its id. If any of plan.ChangeFields
	// was asked for, there is no Retract, and plan.Deleted says which are deletes.
	Batch *column.Batch
	// Late has an entry per row, but see Request.Late. Backfilled rows count as late.
	Late []bool
}

// Request names the columns wanted of a source. Source may be another version
// than the one under which an event was taken in: a column that was not
// declared then is filled from the event's undeclared fields.
type Request struct {
	Source  *plan.Source
	Columns []string // declared ones, plan.LineageFields, and of a change log plan.ChangeFields
	// Revision is the one that a Feed reads.
	Revision Revision
	// Below, if not 0, is an offset at which a Feed stops.
	Below int64
	// Seek, if set, lets a Scanner leave out rows that it does not ask for.
	Seek *Seek
	// Late asks a Scanner for Events.Late, which a Feed always gives.
	Late bool
}

// Seek asks for the rows in which a bigint column has one of some ascending values.
type Seek struct {
	Column string
	Values []int64
}

// Feed gives a source's events, and what removals have done to them.
type Feed interface {
	Log
	Reviser
}

// Log reads a partition in order, from the lake where the log has been trimmed.
type Log interface {
	// Read returns some events from at on, which the caller owns, and the
	// position after them. It waits up to wait for the partition to grow.
	Read(ctx context.Context, r Request, partition int, at Position, wait time.Duration) ([]Events, Position, error)
	// Ends returns, for each partition, the offset past all that is acknowledged.
	Ends(ctx context.Context, s *plan.Source) ([]int64, error)
}

// File is a Parquet file in the lake, with events of one partition and day.
type File struct {
	Name      string       `json:"name"`
	Partition int          `json:"partition"`
	Day       calendar.Day `json:"day"`
	Rows      int64        `json:"rows"`
	Late      int64        `json:"late"`
	Bytes     int64        `json:"bytes"`
	// MinTime and MaxTime are the least and greatest event time.
	MinTime int64 `json:"min_time"`
	MaxTime int64 `json:"max_time"`
	// Its events have log offsets from FromOffset up to, but without, ToOffset.
	FromOffset int64 `json:"from_offset"`
	ToOffset   int64 `json:"to_offset"`
	// Revision is the number of the last one that changed its rows.
	Revision int64 `json:"revision,omitempty"`
	// Listed is the number of the source's revision whose Holdings gave the file.
	Listed int64 `json:"listed,omitempty"`
	// Staged names the load whose rows these are, until that replaces another. No Holdings list such a file.
	Staged string `json:"staged,omitempty"`
	// Partial is set by Between. The counts and times are then those of the whole file.
	Partial bool `json:"partial,omitempty"`
}

// Between returns the part of f with offsets from from up to, but without, to, and
// whether it can have any events.
func (f File) Between(from, to int64) (File, bool) {
	if from > f.FromOffset || to < f.ToOffset {
		f.FromOffset, f.ToOffset, f.Partial = max(from, f.FromOffset), min(to, f.ToOffset), true
	}
	return f, f.FromOffset < f.ToOffset
}

// Holdings is what the lake held of a source at one moment. It is read-only.
type Holdings struct {
	// Archived is, for each partition, the position up to which it is archived.
	Archived []Position
	// Days lists each day's files, by partition and then by offset.
	Days     map[calendar.Day][]File
	Revision Revision
	// Removed counts the archived events that Days lack: those removed, and those staged.
	Removed int64
	// Expired is set once retention has taken any.
	Expired bool
}

// Scanner reads the lake's files.
type Scanner interface {
	// Scan passes a file's events to emit in log order. They stay as they are afterwards.
	Scan(ctx context.Context, r Request, f File, emit func(Events) error) error
}

// Archive reads the lake.
type Archive interface {
	Scanner
	// Holdings is cheap when nothing has changed, and then returns the same
	// pointer. It includes all that was archived before the last Settle.
	Holdings(ctx context.Context, source string) (*Holdings, error)
	// Settle returns once all that is acknowledged so far is archived.
	Settle(ctx context.Context) error
}
