// Package control decides which jobs run and which release answers.
//
// A table is fed by one job from its first event to its last. When its plan
// changes, or on a replay, a new job computes it from the start of its sources
// while the old one goes on, and one ledger write switches them. Tables that did
// not change stay with their jobs.
package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/exec/flow"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

const (
	wantedKey = "deployment/wanted" // the plan that was last asked for
	replayKey = "deployment/replay" // the generation last asked for
)

// Env is what the controller runs on.
type Env struct {
	platform.Env
	Feed source.Feed
	// Snapshots lists a dimension's snapshots.
	Snapshots func(context.Context, *plan.Dimension) ([]source.Snapshot, error)
}

type controller struct {
	Env
	writer   store.Writer
	barriers map[string]*barrier
	laps     map[string]int
	janitor  janitor
	heldAt   time.Time // when it fenced the sinks that are held, if it has
	// expiredHolds counts the attempts to overtake that were given up since the last switch.
	expiredHolds int
	// revisions are the newest at the start of a step.
	revisions catalog.Revisions
}

// Run keeps the deployment in step with what is wanted, until ctx is done or
// something fails. Of several that run at once, only the newest can write.
func Run(ctx context.Context, env Env) (err error) {
	c := &controller{Env: env, barriers: map[string]*barrier{}, laps: map[string]int{}, janitor: janitor{Env: env}}
	if c.writer, err = env.Log.Writer(ctx, "speed.v1.control"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.writer.Close()) }()
	for ctx.Err() == nil {
		state, err := env.Ledger.Sync(ctx)
		if err != nil {
			return err
		}
		settled, err := c.step(ctx, state)
		if err != nil {
			return err
		}
		retry.Succeeded(ctx)
		c.pause(ctx, state, settled)
	}
	return nil
}

// pause waits until something new is wanted, or it is time to look at the stores again.
func (c *controller) pause(ctx context.Context, since *ledger.State, settled bool) {
	limit := 200 * time.Millisecond
	if settled {
		limit = 5 * time.Second
	}
	due := time.After(limit)
	for state := c.Ledger.State(); state.Version("deployment") == since.Version("deployment") && catalog.Revised(state) == catalog.Revised(since); state = c.Ledger.State() {
		select {
		case <-state.Replaced():
		case <-due:
			return
		case <-ctx.Done():
			return
		}
	}
}

// step reports whether every table has its job and no release is being built.
func (c *controller) step(ctx context.Context, state *ledger.State) (settled bool, err error) {
	wanted, err := wantedRelease(ctx, c.Env, state)
	if wanted == nil || err != nil {
		return false, err
	}
	stored, err := ledger.Get[catalog.Deployment](state, catalog.DeploymentKey)
	if err != nil {
		return false, err
	}
	current, err := catalog.Promote(state, stored)
	if err != nil {
		return false, err
	}
	if c.revisions, err = catalog.Newest(state); err != nil {
		return false, err
	}
	d, changed := propose(current, wanted, c.revisions)
	target := d.Newest()
	assigned, err := c.assign(ctx, d, target)
	if err != nil {
		return false, err
	}
	advanced, err := c.advance(ctx, catalog.View{State: state, Deployment: d})
	if err != nil {
		return false, err
	}
	if changed || assigned || advanced || !maps.Equal(d.Prepared, stored.Prepared) {
		return false, c.writer.Commit(ctx, append(c.janitor.retire(d), ledger.Put(catalog.DeploymentKey, d))...)
	}
	if err := c.split(ctx, state, d.Live.Plan); err != nil {
		return false, err
	}
	return d.Next == nil && len(unfed(target)) == 0, c.janitor.sweep(ctx, catalog.View{State: state, Deployment: d})
}

// advance makes the next release the live one when it is ready, unless that has to wait for
// revisions to settle. It changes view's deployment, and reports whether in more than Prepared.
func (c *controller) advance(ctx context.Context, view catalog.View) (changed bool, err error) {
	if view.Next != nil {
		ready, err := c.ready(ctx, view)
		if err != nil {
			return false, err
		}
		var handedOver bool
		if handedOver, changed, err = c.handOver(ctx, view, ready); err != nil || !ready || !handedOver {
			return c.release(view) || changed, err
		}
	}
	unsettled, err := catalog.Unsettled(view.State)
	if view.Prepared = unsettled.Numbers(); err != nil || len(unsettled) > 0 || view.Next == nil {
		return c.release(view) || changed, err
	}
	if overtaken, held, err := c.overtake(ctx, view); !overtaken {
		return changed || held, err
	}
	c.release(view)
	c.Logger.Info("the new version of the project answers from now on")
	view.Live, view.Next = *view.Next, nil
	return true, nil
}

// wantedRelease returns the release that should answer, without feeds, or nil.
func wantedRelease(ctx context.Context, env Env, state *ledger.State) (*catalog.Release, error) {
	project, err := ledger.Get[plan.Project](state, wantedKey)
	if project == nil {
		return nil, err
	}
	r := &catalog.Release{Plan: project, Feeds: map[string]string{}}
	generation, err := ledger.Get[string](state, replayKey)
	if err != nil {
		return nil, err
	}
	if generation != nil {
		r.Generation = *generation
	}
	r.Warehouse, err = env.Warehouse.Identity(ctx)
	return r, err
}

func sameStores(a, b *catalog.Release) bool {
	return a.Warehouse == b.Warehouse && a.Generation == b.Generation
}

func samePlan(a, b *plan.Project) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

func fulfils(have, wanted *catalog.Release) bool {
	return sameStores(have, wanted) && samePlan(have.Plan, wanted.Plan)
}

// propose returns a copy of the deployment whose newest release is the wanted one.
func propose(stored *catalog.Deployment, wanted *catalog.Release, revisions catalog.Revisions) (d *catalog.Deployment, changed bool) {
	if stored == nil {
		return &catalog.Deployment{Live: *wanted, Jobs: map[string]*catalog.Job{}}, true
	}
	d = &catalog.Deployment{Live: stored.Live, Jobs: map[string]*catalog.Job{}}
	maps.Copy(d.Jobs, stored.Jobs)
	for _, from := range []*catalog.Release{stored.Next, &stored.Live} {
		if from == nil || !sameStores(from, wanted) {
			continue
		}
		for name, id := range from.Feeds {
			j := stored.Jobs[id]
			if t := wanted.Plan.Table(name); t != nil && j.Plan.SameCode(wanted.Plan) && j.Plan.SamePartitions(wanted.Plan, t) &&
				canFeed(j, from.Plan.Table(name), t) && follows(j, t, revisions) {
				wanted.Feeds[name] = id
			}
		}
	}
	changed = !fulfils(stored.Newest(), wanted) || !maps.Equal(stored.Newest().Feeds, wanted.Feeds)
	if changed || stored.Next != nil {
		d.Next = wanted
	} else {
		d.Live = *wanted
	}
	return d, changed
}

// canFeed reports whether a job that feeds one version of a table can go on with another.
// A topic with keys needs all rows from the first, and so a new job.
func canFeed(j *catalog.Job, old, t *plan.Table) bool {
	return j.Version == catalog.JobVersion && t.Hash == old.Hash && (t.Layout == nil) == (old.Layout == nil) &&
		(t.Publish == "" || !slices.Contains(j.Muted, t.Name) && (t.PublishKey == nil || job.SameTopic(t, old)))
}

// follows reports whether a job's state for a table has the sources' revisions, or can be mended to have them.
func follows(j *catalog.Job, t *plan.Table, revisions catalog.Revisions) bool {
	for name, r := range revisions {
		began := j.Revisions[name].Number
		if began < r.Number && !flow.Mends(j.Plan, j.Plan.Table(t.Name), flow.Removal{Source: name, Whole: r.Whole, Unknown: began < r.Purged}) {
			return false
		}
	}
	return true
}

// unfed lists the tables of a release that need a job and have none.
func unfed(r *catalog.Release) []*plan.Table {
	var tables []*plan.Table
	for _, t := range r.Plan.Tables {
		if t.Kind != plan.Derived && r.Feeds[t.Name] == "" {
			tables = append(tables, t)
		}
	}
	return tables
}

// Lacking names the dimensions of t that have no snapshot.
func Lacking(ctx context.Context, env Env, p *plan.Project, t *plan.Table) ([]string, error) {
	var names []string
	for _, name := range t.Dimensions {
		snapshots, err := env.Snapshots(ctx, p.Dimension(name))
		if err != nil {
			return nil, err
		}
		if len(snapshots) == 0 {
			names = append(names, name)
		}
	}
	return names, nil
}

// ends returns the ends of the tables' sources, and whether any holds a record.
func ends(ctx context.Context, env Env, p *plan.Project, tables ...*plan.Table) (all map[string][]int64, begun bool, err error) {
	all = map[string][]int64{}
	for _, t := range tables {
		for _, name := range t.Sources {
			if all[name] == nil {
				if all[name], err = env.Feed.Ends(ctx, p.Source(name)); err != nil {
					return nil, false, err
				}
				begun = begun || slices.Max(all[name]) > 0
			}
		}
	}
	return all, begun, nil
}

// assign starts one job for the tables that can run. While others lack a
// snapshot it waits for the first event, since a project that is set up in the
// usual order then needs only one job, and reads its sources only once.
func (c *controller) assign(ctx context.Context, d *catalog.Deployment, r *catalog.Release) (bool, error) {
	waiting := unfed(r)
	var runnable []*plan.Table
	for _, t := range waiting {
		lacking, err := Lacking(ctx, c.Env, r.Plan, t)
		if err != nil {
			return false, err
		}
		if len(lacking) == 0 {
			runnable = append(runnable, t)
		}
	}
	_, begun, err := ends(ctx, c.Env, r.Plan, runnable...)
	if err != nil || len(runnable) == 0 || len(runnable) < len(waiting) && !begun {
		return false, err
	}
	spec := job.Spec{ID: newID(), Job: &catalog.Job{Version: catalog.JobVersion, Plan: r.Plan, Tasks: 1, Revisions: map[string]source.Revision{}}}
	for name, revision := range c.revisions {
		spec.Revisions[name] = revision.Revision
	}
	for _, t := range runnable {
		if old := d.Live.Feeds[t.Name]; old != "" && t.Publish != "" && d.Live.Plan.Table(t.Name).Publish == t.Publish {
			if spec.Succeeds != "" && spec.Succeeds != old {
				continue // a job can take over at one position only, so this table gets the next job
			}
			spec.Succeeds, spec.Replaces = old, append(spec.Replaces, t.Name)
			was := d.Live.Plan.Table(t.Name)
			shared := slices.ContainsFunc(r.Plan.Tables, func(other *plan.Table) bool { return other != t && other.Publish == t.Publish })
			if was.PublishKey != nil && t.PublishKey != nil && !shared && (was.Hash != t.Hash || !job.SameTopic(was, t) || !follows(d.Jobs[old], was, c.revisions)) {
				spec.Retires = append(spec.Retires, t.Name)
			}
		}
		for _, name := range t.Sources {
			spec.Tasks = max(spec.Tasks, r.Plan.Source(name).Partitions)
		}
		r.Feeds[t.Name] = spec.ID
	}
	spec.Helpers = job.HelpersFor(spec.Tasks)
	d.Jobs[spec.ID] = spec.Job
	if err := c.Log.Create(ctx, spec.Topics()...); err != nil {
		return false, fmt.Errorf("start a speed job: %w", err)
	}
	return true, nil
}

func newID() string { return strings.ToLower(rand.Text()[:10]) }

// ready reports whether the next release can answer in place of the live one.
func (c *controller) ready(ctx context.Context, view catalog.View) (bool, error) {
	published, err := view.Publications()
	if err != nil {
		return false, err
	}
	ready := true
	for _, t := range view.Next.Plan.Tables {
		id, old := view.Next.Feeds[t.Name], view.Live.Feeds[t.Name]
		switch {
		case t.Kind == plan.Derived || id == old:
			continue
		case id == "":
			ready = false // the old version answers while the new one lacks a snapshot
			continue
		}
		caughtUp, err := c.caughtUp(ctx, view, id)
		if err != nil {
			return false, err
		}
		ready = ready && caughtUp && (t.Layout == nil || !slices.ContainsFunc(published, func(p *catalog.Publication) bool {
			return p.Tables[t.Layout.ID].Warehouse != view.Next.Warehouse
		}))
	}
	return ready, nil
}

// caughtUp waits for two barriers in a row: the first may have taken hours, in
// which more events came.
func (c *controller) caughtUp(ctx context.Context, view catalog.View, id string) (bool, error) {
	for c.laps[id] < 2 {
		if c.barriers[id] == nil {
			spec, _ := job.Find(view.Deployment, id)
			b, err := newBarrier(ctx, c.Env, view, spec)
			if err != nil {
				return false, err
			}
			c.barriers[id] = b
		}
		if passed, err := c.barriers[id].passed(view); !passed {
			return false, err
		}
		delete(c.barriers, id)
		c.laps[id]++
	}
	return true, nil
}
