// Package catalog says which of the warehouse's rows count. Its records live in
// the ledger: the deployment (which plan answers, and which speed job feeds each
// table), what each job's sink has made visible, and the published days. A query
// reads one View of them, so it sees every switch whole or not at all.
package catalog

import (
	"cmp"
	"slices"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/operator"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const deployments = "deployment"

// DeploymentKey is the ledger key of the Deployment. The speed layer writes it.
const DeploymentKey = deployments + "/current"

// Snapshots is the ledger folder in which a dimension's snapshots are announced.
func Snapshots(dimension string) string { return "dimensions/" + dimension }

// Deployment is the versions of the project that are at work.
type Deployment struct {
	// Live answers queries.
	Live Release `json:"live"`
	// Next, if set, is being built, and replaces Live once speed has caught up
	// and every published day has its tables.
	Next *Release `json:"next,omitempty"`
	// Jobs holds the speed jobs that either release uses, by ID.
	Jobs map[string]*Job `json:"jobs,omitempty"`
	// Prepared gives the unsettled revisions, by source, once every job of the newest release has begun with
	// them or can mend its state. Next is then ready, and replaces Live as they settle.
	Prepared map[string]int64 `json:"prepared,omitempty"`
}

// Newest returns Next if there is one, and else Live.
func (d *Deployment) Newest() *Release {
	if d.Next != nil {
		return d.Next
	}
	return &d.Live
}

// Release is a plan and the stores behind it.
type Release struct {
	Plan *plan.Project `json:"plan"`
	// Warehouse is the identity of the warehouse that holds its rows.
	Warehouse string `json:"warehouse"`
	// Generation changes with each replay, after which no earlier job is used.
	Generation string `json:"generation,omitempty"`
	// Feeds gives the job that writes each table, by its name. A table has none
	// before the first event, and while it waits for a snapshot.
	Feeds map[string]string `json:"feeds,omitempty"`
}

// JobVersion is the format version of a job's state, shuffle and output. A job of an
// earlier one does not run: its rows answer until a new job has caught up.
const JobVersion = 2

// Job is a set of speed tasks that runs a plan from the start of its sources.
type Job struct {
	Version int           `json:"version,omitempty"`
	Plan    *plan.Project `json:"plan"`
	Tasks   int           `json:"tasks"`
	// Helpers is how many more sinks insert rows beside the one that makes them visible.
	Helpers int `json:"helpers,omitempty"`
	// Revisions are those of its sources when it began.
	Revisions map[string]source.Revision `json:"revisions,omitempty"`
	// Replaces names the tables whose rows the job Succeeds has been publishing to a
	// topic. This one publishes them from the source offsets in From on, which are those
	// at which the other stopped. Until that has, this one does not overtake it.
	Replaces []string           `json:"replaces,omitempty"`
	Succeeds string             `json:"succeeds,omitempty"`
	From     map[string][]int64 `json:"from,omitempty"`
	// Retires names those of them whose topics may hold keys that only the old version has.
	Retires []string `json:"retires,omitempty"`
	// Muted names the tables that it is to stop publishing, since another job takes them over.
	Muted []string `json:"muted,omitempty"`
	// Holds counts the times that its sink was told to stop, and to go on.
	Holds int `json:"holds,omitempty"`
}

// Held reports whether the job's sink is to make nothing more visible for now.
func (j *Job) Held() bool { return j.Holds%2 == 1 }

// MutedKey is the ledger key of the source offsets at which a job stopped publishing a table.
func MutedKey(job, table string) string { return "speed/" + job + "/muted/" + table }

// ProgressKey is the ledger key of a job's Progress. The job's sink writes it.
func ProgressKey(job string) string { return "speed/" + job + "/progress" }

// Progress is how much of a job's output is visible. That is whole epochs, so the visible
// rows are exactly what the job's SQL gives on the events below the offsets in Tasks.
type Progress struct {
	// Offset is the Seq below which rows are visible. A row's Seq is the number of its epoch or, in a
	// job of version 1, a position in the job's output.
	Offset int64 `json:"offset"`
	// Position is where the next epoch begins in the output.
	Position int64 `json:"position,omitempty"`
	// Runs lists the runs that have visible rows. The sink's present one is last.
	Runs []SinkRun `json:"lives"`
	// Changed is, by Layout.ID, the Offset after the table last got rows.
	Changed map[string]int64 `json:"changed,omitempty"`
	// Tasks is what each task had done when it wrote the visible output.
	Tasks []TaskProgress `json:"tasks"`
	// Rows counts the rows that each model has taken or given, by name.
	Rows     map[string]int64    `json:"rows,omitempty"`
	Failures map[string]Failures `json:"failures,omitempty"`
	// Scrubbed is the last ScrubRows that the sink has finished.
	Scrubbed int64 `json:"scrubbed,omitempty"`
}

// Unread returns where the job's output that is not visible begins.
func (p *Progress) Unread() int64 { return cmp.Or(p.Position, p.Offset) }

// SinkRun is what one start of a sink has inserted: the rows with a Seq from From up
// to To or, if that is 0, up to the next run's From or to Progress.Offset.
type SinkRun struct {
	Run  store.Run `json:"run"`
	From int64     `json:"from"`
	To   int64     `json:"to,omitempty"`
}

// TaskProgress is where a speed task stands.
type TaskProgress struct {
	// Sources is its position in its partition of each source that has one.
	Sources map[string]source.Position `json:"sources,omitempty"`
	// StateBytes is the size of its state.
	StateBytes int64 `json:"state_bytes,omitempty"`
	// Steps has the part of it that each step keeps, by its ID in the job's flow.
	Steps map[string]int64 `json:"steps,omitempty"`
	// Shuffle is where the shuffled rows that it has not taken begin.
	Shuffle int64 `json:"shuffle,omitempty"`
	// Heard is the last RollCall that it has answered, and Purged the last PurgeState that it has finished.
	Heard  int64 `json:"heard,omitempty"`
	Purged int64 `json:"purged,omitempty"`
	// Joins has the counts of both sides of each join, by its ID in the job's flow.
	Joins map[string][2]operator.Matches `json:"joins,omitempty"`
}

// Offsets gives the visible offset in each partition of each source.
func (p *Progress) Offsets() map[string][]int64 {
	offsets := map[string][]int64{}
	for _, task := range p.Tasks {
		for name, at := range task.Sources {
			offsets[name] = append(offsets[name], at.Offset)
		}
	}
	return offsets
}

// Holds reports whether a live job shows all the events that a table's share of a day was computed from.
// Partitions that have been added have none until the live release reads them.
func (p *Progress) Holds(live *plan.Project, t *plan.Table, part *Published) bool {
	return !slices.ContainsFunc(t.Sources, func(name string) bool {
		archived := part.Archived[name]
		if s := live.Source(name); s != nil {
			archived = archived[:min(len(archived), s.Partitions)]
		}
		return !p.Reached(name, archived)
	})
}

// Reached reports whether all of a source's events below some offsets are visible.
func (p *Progress) Reached(source string, offsets []int64) bool {
	for task, offset := range offsets {
		if offset > 0 && (task >= len(p.Tasks) || p.Tasks[task].Sources[source].Offset < offset) {
			return false
		}
	}
	return true
}

// Failures counts the rows that left a model because an expression failed.
type Failures struct {
	Rows int64 `json:"rows"`
	// Examples holds the first few.
	Examples []Failure `json:"examples"`
}

// Failure is one such row.
type Failure struct {
	Reason string `json:"reason"`
	Row    string `json:"row"`
}

// Add counts other in, and keeps a bounded number of examples.
func (f Failures) Add(other Failures) Failures {
	const kept = 10
	if f.Rows+other.Rows == 0 { // the rows that failed have all been taken back
		return Failures{}
	}
	examples := append(f.Examples[:len(f.Examples):len(f.Examples)], other.Examples...)
	return Failures{Rows: f.Rows + other.Rows, Examples: examples[:min(len(examples), kept)]}
}

// SpeedDays is the ledger folder with a SpeedDay, under its date, for each day on
// which a job has rows in a table. The job's sink writes them.
func SpeedDays(job, layoutID string) string { return "speed/" + job + "/" + layoutID }

// SpeedDay says where the speed rows of a table and day are.
type SpeedDay struct {
	// Compacted, if not 0, holds the merged rows of all output below Below. Rows are
	// not merged across a point at which a query may divide them.
	Compacted store.Run `json:"compacted,omitempty"`
	Below     int64     `json:"below,omitempty"`
	// Touched is the Seq of some of its rows. It has reached every Cut's Before, and its After, that any of them has.
	Touched int64 `json:"touched,omitempty"`
	// Closed, if not 0, is the Seq from which rows came while the day was a closed book.
	Closed int64 `json:"closed,omitempty"`
	// Outdated, if not 0, is the Seq below which its rows lack a removal, and need a Restatement.
	Outdated int64 `json:"outdated,omitempty"`
	// Plain is set, in a table that retracts, while no rows of the day cancel that a removal could miss.
	Plain bool `json:"plain,omitempty"`
	// RemovedBelow is the Seq below which housekeeping has taken rows away, since batch
	// has the day. Removed is set once it takes them all, for the table's retention.
	RemovedBelow int64 `json:"removed_below,omitempty"`
	Removed      bool  `json:"removed,omitempty"`
}

// Publications is the ledger folder with a Publication, under its date, for each
// published day. The batch layer writes them.
const Publications = "published"

// PublicationKey is the ledger key of a day's Publication.
func PublicationKey(day calendar.Day) string { return Publications + "/" + day.String() }

// Publication switches a day to batch, for all tables at once.
type Publication struct {
	Day calendar.Day `json:"day"`
	At  int64        `json:"at"`
	// Tables is by Layout.ID. It has the tables of both releases while a
	// project changes, and those without rows too.
	Tables map[string]Published `json:"tables"`
	// Snapshots gives, by dimension, the snapshot that it puts in force for the day.
	Snapshots map[string]source.Snapshot `json:"snapshots,omitempty"`
}

// Published is one table's share of a day, and what it was computed from.
type Published struct {
	Run       store.Run `json:"run"`
	Warehouse string    `json:"warehouse"`
	Rows      int64     `json:"rows"`
	Failures  Failures  `json:"failures,omitzero"`
	// From and To bound the times of the events that it depends on.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Archived gives the offsets up to which each source's partitions were read.
	Archived map[string][]int64 `json:"archived"`
	// Cut, if set, is where the job that feeds the table stood at exactly the offsets
	// Archived. What it has written for the day since then are the day's corrections.
	Cut *Cut `json:"cut,omitempty"`
	// Job is the job that fed the table at the time, if any, even if it made no Cut.
	Job string `json:"job,omitempty"`
	// Request is the CutRequest whose snapshots in force it was computed with.
	Request int64 `json:"request,omitempty"`
	// Previous, if set, is the share that it replaced, which has a Cut of the same job. Its
	// rows and the corrections between the two cuts are kept for reconciliation.
	Previous *Published `json:"previous,omitempty"`
	// Expired is set once the rows are past the table's retention, and removed.
	Expired bool `json:"expired,omitempty"`
	// Snapshots, which only earlier releases wrote, gives each dimension's snapshot for each day looked up.
	Snapshots map[string]map[calendar.Day]source.Snapshot `json:"snapshots,omitempty"`
}
