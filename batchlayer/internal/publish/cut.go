package publish

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/ledger"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const (
	// SpeedTimeout is how long a run waits for a speed job that shows no progress.
	SpeedTimeout = 15 * time.Second
	// stalledTimeout is how long a job has to answer a request if it has shown none since a run last gave up on it.
	stalledTimeout = time.Second
)

// cuts is a request, and the jobs' answers to it.
type cuts struct {
	request catalog.CutRequest
	// jobs has the job that feeds each table, if any, and byJob the cuts of those that answered.
	jobs  map[*plan.Table]string
	byJob map[string]*catalog.Cut
}

// feedOf returns the job of the newest release that has t, and whether that can make cuts.
func feedOf(v catalog.View, t *plan.Table) (job string, cuts bool) {
	for _, release := range []*catalog.Release{v.Next, &v.Live} {
		if release == nil {
			continue
		}
		if own := release.Plan.Table(t.Name); own != nil && own.Layout != nil && own.Layout.ID == t.Layout.ID {
			job = release.Feeds[t.Name]
			return job, v.Jobs[job] != nil && v.Jobs[job].Version >= catalog.JobVersion
		}
	}
	return "", false
}

// cut has speed catch up with the lake, put the snapshots in force, and say where it then
// stands. It does without a job that makes no progress.
func (r *run) cut(ctx context.Context, b batch, snapshots catalog.InForce) (cuts, error) {
	holdings, err := inputs.ReadHoldings(ctx, r.engine.Archive, b.tables())
	if err != nil {
		return cuts{}, err
	}
	for {
		// A job that has begun in the meantime, as after a replay, answers before it has read anything.
		if c, err := r.tryCut(ctx, b, snapshots, holdings); err != nil || c.cover(holdings) {
			return c, err
		}
	}
}

// cover reports whether each table's cut, if it has one, has all the events in holdings.
func (c cuts) cover(holdings engine.Holdings) bool {
	for t, job := range c.jobs {
		if cut := c.byJob[job]; cut != nil {
			for name, ends := range holdings.Offsets(t.Sources) {
				for partition, end := range ends {
					if at := cut.Sources[name]; end > 0 && (partition >= len(at) || at[partition] < end) {
						return false
					}
				}
			}
		}
	}
	return true
}

func (r *run) tryCut(ctx context.Context, b batch, snapshots catalog.InForce, holdings engine.Holdings) (c cuts, err error) {
	behind, err := r.catchUp(ctx, b.tables(), holdings)
	if err != nil {
		return c, err
	}
	if c.request, err = r.request(ctx, r.lease, catalog.CutRequest{Days: b.days, Snapshots: snapshots}); err != nil {
		return c, err
	}
	v, silent, err := r.awaitCuts(ctx, c.request.ID, behind)
	if err != nil {
		return c, err
	}
	c.jobs, c.byJob = map[*plan.Table]string{}, map[string]*catalog.Cut{}
	for _, t := range b.tables() {
		job, _ := feedOf(v, t)
		answer, err := inputs.Answered(v, job)
		if err != nil {
			return c, err
		}
		if c.jobs[t] = job; answer.Request == c.request.ID && !slices.Contains(behind, job) {
			c.byJob[job] = answer
		}
	}
	if len(behind)+len(silent) > 0 {
		r.order.say("speed makes no progress; publishing from the lake alone")
	}
	return c, r.standIn(ctx, v, c.request, slices.Concat(behind, silent))
}

// catchUp waits until the tables' jobs show all events in holdings, and returns those that do not.
func (r *run) catchUp(ctx context.Context, tables []*plan.Table, holdings engine.Holdings) (behind []string, err error) {
	_, behind, err = r.awaitJobs(ctx, 0, func(v catalog.View) (pending []string, err error) {
		for _, t := range tables {
			job, cuts := feedOf(v, t)
			progress, err := v.Progress(job)
			if err != nil {
				return nil, err
			}
			// A table is about to get its job if it has events.
			if job == "" && holdings.Any(t.Sources) || cuts && !inputs.Reached(progress, holdings.Offsets(t.Sources)) {
				pending = append(pending, job)
			}
		}
		return pending, nil
	})
	return behind, err
}

// awaitCuts waits until the jobs at work, but for some, have answered a request. It returns those that have not.
func (p *Publisher) awaitCuts(ctx context.Context, request int64, except []string) (catalog.View, []string, error) {
	return p.awaitJobs(ctx, stalledTimeout, func(v catalog.View) (pending []string, err error) {
		for _, t := range layoutsOf(v) {
			job, cuts := feedOf(v, t)
			answer, err := inputs.Answered(v, job)
			if err != nil {
				return nil, err
			}
			if cuts && answer.Request < request && !slices.Contains(except, job) {
				pending = append(pending, job)
			}
		}
		return pending, nil
	})
}

// awaitJobs waits until no job is pending but those that have stalled, and returns these.
// One that had stalled before is waited for only as long as again. It runs under the lease.
func (p *Publisher) awaitJobs(ctx context.Context, again time.Duration, pending func(catalog.View) ([]string, error)) (catalog.View, []string, error) {
	type sign struct {
		job     string
		version int64
	}
	seen := map[sign]time.Time{}
	for {
		v, err := catalog.Read(p.env.Ledger.State())
		if err != nil {
			return v, nil, err
		}
		jobs, err := pending(v)
		if err != nil {
			return v, nil, err
		}
		var wait time.Duration
		jobs, signs := slices.Compact(slices.Sorted(slices.Values(jobs))), map[sign]time.Time{}
		for _, job := range jobs {
			last, limit := sign{job, v.State.Version(path.Dir(catalog.ProgressKey(job)))}, p.SpeedTimeout
			if signs[last] = seen[last]; signs[last].IsZero() {
				signs[last] = time.Now()
			}
			if version, ok := p.stalled[job]; ok && version == last.version {
				limit = min(limit, again)
			}
			wait = max(wait, limit-time.Since(signs[last]))
		}
		if seen = signs; wait <= 0 {
			for last := range signs {
				p.stalled[last.job] = last.version
			}
			return v, jobs, nil
		}
		select {
		case <-v.State.Replaced():
		case <-time.After(wait):
		case <-ctx.Done():
			return v, nil, ctx.Err()
		}
	}
}

// request replaces the CutRequest with the next, and gives that its ID.
func (p *Publisher) request(ctx context.Context, l *lease, next catalog.CutRequest) (catalog.CutRequest, error) {
	v, err := catalog.Read(p.env.Ledger.State()) // the lease's commits are all in it
	if err != nil {
		return next, err
	}
	standing, err := v.CutRequest()
	if err != nil {
		return next, err
	}
	next.ID = standing.ID + 1
	switches, err := inputs.RecordSwitches(v, next)
	if err != nil {
		return next, err
	}
	return next, l.commit(ctx, append(switches, ledger.Put(catalog.CutRequestKey, next))...)
}

// standIn records a first cut for the jobs that made none: what they show so far was
// computed with the pinned snapshots, and what they compute once they are back will not be.
func (r *run) standIn(ctx context.Context, v catalog.View, request catalog.CutRequest, jobs []string) error {
	var records []store.Record
	for _, job := range jobs {
		visible, err := inputs.Visible(v, job)
		if err != nil {
			return err
		}
		for i := 0; i < len(request.Days) && len(visible.Sources) > 0 && visible.Request <= request.ID; i++ {
			if first, err := r.firstSwitch(ctx, v, job, request.Days[i], request.Snapshots); err != nil {
				return err
			} else if first {
				records = append(records, ledger.Put(catalog.FirstCutKey(job, request.Days[i]), visible))
			}
		}
	}
	if len(records) == 0 {
		return nil
	}
	return r.lease.commit(ctx, records...)
}

// firstSwitch reports whether snapshots are the first to replace a pinned one for a job's day.
func (r *run) firstSwitch(ctx context.Context, v catalog.View, job string, day calendar.Day, snapshots catalog.InForce) (bool, error) {
	if earlier, err := ledger.Get[catalog.Cut](v.State, catalog.FirstCutKey(job, day)); earlier != nil || err != nil {
		return false, err
	}
	for _, d := range v.Jobs[job].Plan.Dimensions {
		if next, ok := snapshots[d.Name][day]; ok {
			if pinned, err := r.engine.Dimensions.ForSpeed(ctx, d, day); pinned != next || err != nil {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// requested reports whether a request stands whose days have not been published. That of a removal
// which was interrupted does not count while the next attempt can go on from it: the jobs have
// mended their state, and must stay paused until their rows are restated.
func (p *Publisher) requested() (bool, error) {
	state := p.env.Ledger.State()
	standing, err := ledger.Get[catalog.CutRequest](state, catalog.CutRequestKey)
	if standing == nil || len(standing.Revisions) == 0 {
		return standing != nil && len(standing.Days) > 0, err
	}
	unsettled, prepared, err := awaiting(state)
	return !prepared || !maps.Equal(unsettled.Numbers(), standing.Revisions.Numbers()), err
}

// withdrawRequest takes out of force the snapshots of a run that did not publish.
func (p *Publisher) withdrawRequest(ctx context.Context, l *lease) error {
	if open, err := p.requested(); !open {
		return err
	}
	withdrawal, err := p.request(ctx, l, catalog.CutRequest{})
	if err == nil && ctx.Err() == nil {
		_, _, err = p.awaitCuts(ctx, withdrawal.ID, nil)
	}
	return err
}

// Recover withdraws the request of a run that has died.
func (p *Publisher) Recover(ctx context.Context) error {
	if open, err := p.requested(); !open {
		return err
	}
	held, err := ledger.Get[leaseRecord](p.env.Ledger.State(), leaseKey)
	if err != nil || held != nil && time.Since(time.UnixMicro(held.Renewed)) < leaseTimeout {
		return err
	}
	return p.exclusively(ctx, func() {}, func(context.Context, *lease) error { return nil })
}
