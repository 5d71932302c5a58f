package catalog

import (
	"fmt"
	"maps"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const announced, settled = "revisions/announced", "revisions/settled"

// Revision says that rows have been removed from a source's lake. Ingest writes it.
type Revision struct {
	Source string `json:"source"`
	source.Revision
	// Days lists, in order, those whose events differ from the revision before.
	Days []calendar.Day `json:"days,omitempty"`
	// Purged is the number of the last revision before which no speed job that reads the source may have begun.
	Purged int64 `json:"purged,omitempty"`
}

// RevisionKey is the ledger key of a Revision. Each has its own, so a slow writer cannot undo a later one.
func RevisionKey(source string, number int64) string {
	return fmt.Sprintf("%s/%s.%d", announced, source, number)
}

// SettledKey is the ledger key of the number of the last revision of a source that every table has.
// The batch layer writes it.
func SettledKey(source string) string { return settled + "/" + source }

// Revised rises whenever a revision is announced or settles.
func Revised(state *ledger.State) int64 { return max(state.Version(announced), state.Version(settled)) }

// Revisions holds a revision of each of some sources.
type Revisions map[string]*Revision

// Newest returns the latest revision of each source that has one.
func Newest(state *ledger.State) (Revisions, error) {
	all, err := ledger.List[Revision](state, announced)
	newest := Revisions{}
	for _, r := range all {
		if r.Number > newest.Of(r.Source).Number {
			newest[r.Source] = r
		}
	}
	return newest, err
}

// Of returns the revision of a source, which is zero if it has none.
func (r Revisions) Of(source string) Revision {
	if r[source] == nil {
		return Revision{Source: source}
	}
	return *r[source]
}

// Numbers gives each revision's number.
func (r Revisions) Numbers() map[string]int64 {
	numbers := map[string]int64{}
	for name, revision := range r {
		numbers[name] = revision.Number
	}
	return numbers
}

// Settled returns the number of the last revision of a source that every table has.
func Settled(state *ledger.State, source string) (int64, error) {
	number, err := ledger.Get[int64](state, SettledKey(source))
	if number == nil {
		return 0, err
	}
	return *number, nil
}

// Unsettled returns the revisions that the tables do not have yet.
func Unsettled(state *ledger.State) (Revisions, error) {
	revisions, err := Newest(state)
	if err != nil {
		return nil, err
	}
	numbers, err := ledger.List[int64](state, settled)
	maps.DeleteFunc(revisions, func(name string, r *Revision) bool { return numbers[name] != nil && *numbers[name] >= r.Number })
	return revisions, err
}

// Promote returns the deployment that is in effect: once the revisions that d is prepared
// for have settled, its next release answers, whether or not the speed layer has said so yet.
func Promote(state *ledger.State, d *Deployment) (*Deployment, error) {
	if d == nil || d.Next == nil || len(d.Prepared) == 0 {
		return d, nil
	}
	for name, number := range d.Prepared {
		if reached, err := Settled(state, name); reached < number {
			return d, err
		}
	}
	return &Deployment{Live: *d.Next, Jobs: d.Jobs}, nil
}

// Restatement is a day's rows of a table, computed after a removal. They take the place of all
// that the table's job wrote for the day up to the Cut. The batch layer writes it, and owns the rows.
type Restatement struct {
	Run store.Run `json:"run"`
	Cut *Cut      `json:"cut"`
}

// RestatementKey is the ledger key of a Restatement.
func RestatementKey(job, layoutID string, day calendar.Day) string {
	return restatements(job, layoutID) + "/" + day.String()
}

func restatements(job, layoutID string) string { return SpeedDays(job, layoutID) + "/restated" }

// SpeedDay returns the record of a job's rows for a table and day, and their Restatement if
// housekeeping has not taken that away with them. Either may be nil.
func (v View) SpeedDay(job, layoutID string, day calendar.Day) (*SpeedDay, *Restatement, error) {
	record, err := ledger.Get[SpeedDay](v.State, SpeedDays(job, layoutID)+"/"+day.String())
	if record == nil {
		return nil, nil, err
	}
	r, err := ledger.Get[Restatement](v.State, RestatementKey(job, layoutID, day))
	if r == nil || record.Removed || record.RemovedBelow > r.Cut.After {
		return record, nil, err
	}
	return record, r, nil
}
