package job

import (
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/catalog"
)

// Marker ends a task's part in a round. It goes to every other task and to the sink.
//
// A job's tasks work in rounds, and each waits for all markers of one before it ends the
// next. An epoch is a round in which they read their sources, and further rounds for as
// long as any of them has shuffled rows. So when an epoch ends no row is under way, and the
// output is exactly the SQL on what has been read. A task begins an epoch only after it has
// read the others' last commits, so in every partition one epoch's records precede the next's.
type Marker struct {
	Task  int   `json:"task"`
	Round int64 `json:"round"`
	// Sent is set if the task has shuffled rows since its last marker.
	Sent bool `json:"sent,omitempty"`
	// Reached is set if the task has come to where its job takes over another's topics.
	Reached bool `json:"reached,omitempty"`
	// Next, from task 0, is for the epoch after this one.
	Next *Directive `json:"next,omitempty"`
}

// EndsEpoch reports whether a round, of which these are all the markers, is the last of its epoch.
func EndsEpoch(markers []Marker) bool {
	return !slices.ContainsFunc(markers, func(m Marker) bool { return m.Sent })
}

// Directive is a change that all tasks make together, in an epoch in which they read no events.
type Directive struct {
	// Request is the catalog.CutRequest that the epoch answers.
	Request  int64    `json:"request"`
	Switches []Switch `json:"switches,omitempty"`
	// Mute names tables that are published no more.
	Mute []string `json:"mute,omitempty"`
	// Revisions are the request's. A directive that has any has no Switches, unless it is the job's first.
	Revisions catalog.Revisions `json:"revisions,omitempty"`
}

// Switch puts a snapshot in force for a day or, if To is nil, the pinned one again.
type Switch struct {
	Dimension string           `json:"dimension"`
	Day       calendar.Day     `json:"day"`
	To        *source.Snapshot `json:"to,omitempty"`
	// Restates is set if rows may have been looked up in another snapshot.
	Restates bool `json:"restates,omitempty"`
}

// Report ends each commit's output.
type Report struct {
	Task     int                         `json:"task"`
	Progress catalog.TaskProgress        `json:"progress"`
	Rows     map[string]int64            `json:"rows,omitempty"`
	Failures map[string]catalog.Failures `json:"failures,omitempty"`
	// Outdated gives, by table, the days whose rows a removal changes.
	Outdated map[string][]calendar.Day `json:"outdated,omitempty"`
	// Retracted gives those for which the commit may have rows that cancel earlier ones.
	Retracted map[string][]calendar.Day `json:"retracted,omitempty"`
	// Helped describes the rows that the commit has in a helper's lane.
	Helped []Piece `json:"helped,omitempty"`
	// Marker is set if the commit ends a round.
	Marker *Marker `json:"marker,omitempty"`
	// Applied, from task 0, is the directive of this epoch.
	Applied *Directive `json:"applied,omitempty"`
}

// Piece is some rows of a table and day.
type Piece struct {
	Table string       `json:"table"`
	Day   calendar.Day `json:"day"`
	Bytes int          `json:"bytes"`
}
