package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/ledger"
)

// Layer is where rows come from.
type Layer string

// The layers. Merged takes each day from batch if it is published, else from speed.
const (
	Merged Layer = "merged"
	Speed  Layer = "speed"
	Batch  Layer = "batch"
)

// View is the catalog at one moment.
type View struct {
	State *ledger.State
	*Deployment
}

// Read returns the view in a ledger state.
func Read(state *ledger.State) (View, error) {
	d, err := ledger.Get[Deployment](state, DeploymentKey)
	if err == nil {
		d, err = Promote(state, d)
	}
	if err != nil {
		return View{}, err
	}
	if d == nil {
		return View{}, diag.New(diag.Unavailable, "no project is deployed yet").WithHint("start tideline up with the speed role")
	}
	if v := d.Live.Plan.Version; v < 1 || v > plan.Version {
		return View{}, diag.New(diag.Corrupt, "the stored plan has format version %d; this release reads up to version %d", v, plan.Version)
	}
	return View{State: state, Deployment: d}, nil
}

// Progress returns what is visible of a job, which is nothing if it is unknown.
func (v View) Progress(job string) (*Progress, error) {
	p, err := ledger.Get[Progress](v.State, ProgressKey(job))
	if p == nil {
		p = &Progress{}
	}
	return p, err
}

// Publication returns a day's record, or nil if the day is not published.
func (v View) Publication(day calendar.Day) (*Publication, error) {
	return ledger.Get[Publication](v.State, PublicationKey(day))
}

// Publications returns every published day, oldest first.
func (v View) Publications() ([]*Publication, error) {
	byName, err := ledger.List[Publication](v.State, Publications)
	all := make([]*Publication, 0, len(byName))
	for _, p := range byName {
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b *Publication) int { return cmp.Compare(a.Day, b.Day) })
	return all, err
}

// Stamp is a text that changes whenever what Select finds for t could hold other
// rows. Caches use it in their keys.
func (v View) Stamp(t *plan.Table) (string, error) {
	job := v.Live.Feeds[t.Name]
	progress, err := v.Progress(job)
	return fmt.Sprintf("%s:%s:%s:%d:%d:%d:%d:%d", t.Layout.ID, v.Live.Warehouse, job, progress.Changed[t.Layout.ID],
		v.State.Version(SpeedDays(job, t.Layout.ID)), v.State.Version(Publications), v.State.Version(firstCuts(job)), v.State.Version(restatements(job, t.Layout.ID))), err
}

// Switched returns the ledger's offset just after the last deployment, publication, removal or
// snapshot. Views from then on differ only by the events that have arrived.
func (v View) Switched() int64 {
	offset := max(v.State.Version(deployments), v.State.Version(Publications), v.State.Version(settled))
	for _, d := range v.Live.Plan.Dimensions {
		offset = max(offset, v.State.Version(Snapshots(d.Name)))
	}
	return offset
}

// AsOf returns the event clock of the slowest source behind what is visible of
// t, or calendar.Earliest if one has had no event. A source's clock is that of
// its slowest partition among those that have had any. A dimension's change log
// may rightly be silent for days, so it counts only where t reads nothing else.
func (v View) AsOf(t *plan.Table) (int64, error) {
	progress, err := v.Progress(v.Live.Feeds[t.Name])
	slowest := calendar.Latest
	sources := slices.DeleteFunc(slices.Clone(t.Sources), func(name string) bool { return v.Live.Plan.Source(name).Versioned })
	if len(sources) == 0 {
		sources = t.Sources
	}
	for _, name := range sources {
		clock := calendar.Earliest
		for _, task := range progress.Tasks {
			if at, ok := task.Sources[name]; ok && at.Clock.Time != calendar.Earliest && (clock == calendar.Earliest || at.Clock.Time < clock) {
				clock = at.Clock.Time
			}
		}
		slowest = min(slowest, clock)
	}
	return slowest, err
}

// Feeds reports whether a job writes the table with a Layout.ID for either release.
func (d *Deployment) Feeds(job, layoutID string) bool {
	for _, r := range []*Release{&d.Live, d.Newest()} {
		for _, t := range r.Plan.Stored() {
			if t.Layout.ID == layoutID && r.Feeds[t.Name] == job {
				return true
			}
		}
	}
	return false
}
