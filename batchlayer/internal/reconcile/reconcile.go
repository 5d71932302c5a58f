// Package reconcile accounts for every difference between the layers on a day.
//
// It computes the day up to three more times, so that five versions stand in a row in
// which neighbours differ by one cause: speed; the events that speed had counted, with
// its snapshots; the publication's events with those; those events with the publication's
// snapshots; batch. The middle two steps are lateness and dimensions. The outer two must
// be no step at all.
//
// Corrections are checked by a second such row, which starts from the previous
// publication's rows together with what speed added to them.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/platform"
)

const (
	// mostListed bounds the differences that a report lists for one model. All
	// are found and counted.
	mostListed = 100_000
	// speedTimeout is how long to wait for a speed layer that is behind.
	speedTimeout = 15 * time.Second
)

// Reconciler reconciles one day at a time. It is safe for concurrent use.
type Reconciler struct {
	env      platform.Env
	engine   engine.Local
	checker  *inputs.Checker
	others   Others
	turn     chan struct{}
	verdicts *prometheus.CounterVec
}

// Others is what a Reconciler asks of other parts. All but Compute may be nil.
type Others struct {
	// Compute gives sink a job's rows.
	Compute func(context.Context, engine.Job, engine.Holdings, catalog.InForce, engine.Sink) error
	// Intake gives ingest's counts for a source, over all days.
	Intake func(ctx context.Context, source string) (acknowledged, rejected int64, err error)
	// AwaitSpeed returns once speed shows all that is acknowledged so far.
	AwaitSpeed func(context.Context) error
}

// New returns a Reconciler.
func New(env platform.Env, local engine.Local, checker *inputs.Checker, others Others) *Reconciler {
	verdicts := promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "tideline_reconciliations_total", Help: "Days reconciled, by the worst verdict on any model.",
	}, []string{"status"})
	for _, status := range []Status{Match, Explained, Skipped, Unexplained} {
		verdicts.WithLabelValues(string(status)) // an alert on its increase needs the zero
	}
	return &Reconciler{env: env, engine: local, checker: checker, others: others, turn: make(chan struct{}, 1), verdicts: verdicts}
}

// Reconcile compares the layers on a published day, and stores the report.
func (r *Reconciler) Reconcile(ctx context.Context, day calendar.Day) (_ *Report, err error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	erased := catalog.Erased(r.env.Ledger.State())
	a, obstacles, err := r.begin(ctx, day)
	if err != nil {
		return nil, err
	}
	dir, err := r.engine.TempDir()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if len(a.tables) > 0 {
		if err := a.gather(ctx, dir); err != nil {
			return nil, err
		}
	}
	report, err := a.report(ctx, obstacles)
	if err != nil {
		return nil, err
	}
	r.verdicts.WithLabelValues(string(report.Status)).Inc()
	if catalog.Erased(r.env.Ledger.State()) != erased {
		report = report.brief(0)
	}
	return report, r.store(ctx, report)
}

// begin fixes what is compared, and gives the reason for each table that is not.
func (r *Reconciler) begin(ctx context.Context, day calendar.Day) (*audit, map[*plan.Table]string, error) {
	deadline := time.Now().Add(speedTimeout)
	r.awaitSpeed(ctx)
	for {
		a, err := r.look(ctx, day)
		if err != nil {
			return nil, nil, err
		}
		reasons, passing := map[*plan.Table]string{}, false
		for _, t := range a.view.Live.Plan.Stored() {
			found, err := a.admit(ctx, t)
			if err != nil {
				return nil, nil, err
			}
			reasons[t], passing = found.reason, passing || found.passing
		}
		if !passing || time.Now().After(deadline) || !retry.Sleep(ctx, speedTimeout/50) {
			return a, reasons, ctx.Err()
		}
	}
}

// awaitSpeed gives speed a while to catch up. If it does not, the models concerned are skipped.
func (r *Reconciler) awaitSpeed(ctx context.Context) {
	if r.others.AwaitSpeed == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, speedTimeout)
	defer cancel()
	if err := r.others.AwaitSpeed(ctx); err != nil {
		r.env.Logger.Info("reconciling although speed has not caught up", "reason", err)
	}
}

// look reads the catalog before the lake, which then has all that speed had read.
func (r *Reconciler) look(ctx context.Context, day calendar.Day) (*audit, error) {
	state, err := r.env.Ledger.Sync(ctx)
	if err != nil {
		return nil, err
	}
	a := &audit{Reconciler: r, day: day, holdings: engine.Holdings{}, subjects: map[*plan.Table]*subject{}, recipes: map[string]*recipe{}}
	if a.view, err = catalog.Read(state); err != nil {
		return nil, err
	}
	if a.published, err = a.view.Publication(day); err != nil {
		return nil, err
	}
	if a.published == nil {
		return nil, diag.New(diag.Conflict, "%s is not published, so there is nothing to compare", day).WithHint("run tideline batch --day %s first", day)
	}
	if a.warehouse, err = r.env.Warehouse.Identity(ctx); err != nil {
		return nil, err
	}
	if err := r.engine.Archive.Settle(ctx); err != nil {
		return nil, err
	}
	for _, s := range a.view.Live.Plan.Sources {
		if a.holdings[s.Name], err = r.engine.Archive.Holdings(ctx, s.Name); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *audit) report(ctx context.Context, obstacles map[*plan.Table]string) (*Report, error) {
	project := a.view.Live.Plan
	report := &Report{
		Day: a.day, Status: Match, Models: []Model{}, Sources: []Source{},
		At: a.env.Now().In(project.Zone.Location()), Published: time.UnixMicro(a.published.At).In(project.Zone.Location()),
	}
	for _, t := range project.Tables {
		stored := inputs.Stored(project, t)
		if t.Hidden() || len(stored) == 0 {
			continue
		}
		model := Model{Model: t.Name, Status: Match, Differences: []Difference{}}
		if at := slices.IndexFunc(stored, func(s *plan.Table) bool { return obstacles[s] != "" }); at >= 0 {
			model.Status, model.Reason = Skipped, obstacles[stored[at]]
		} else if err := a.compare(ctx, t, &model); err != nil {
			return nil, fmt.Errorf("reconcile %s: %w", t.Name, err)
		}
		model.order()
		report.Models, report.Status = append(report.Models, model), worst(report.Status, model.Status)
	}
	for _, s := range project.Sources {
		counts, err := a.count(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("count the records of %s: %w", s.Name, err)
		}
		if report.Sources = append(report.Sources, counts); counts.Problem != "" {
			report.Status = Unexplained
		}
	}
	return report, nil
}

// compare goes through a model's own chain, and then through that of its corrections.
func (a *audit) compare(ctx context.Context, t *plan.Table, into *Model) error {
	corrected := slices.ContainsFunc(inputs.Stored(a.view.Live.Plan, t), func(s *plan.Table) bool { return a.subjects[s].corrected != nil })
	if err := a.compareChain(ctx, t, into); err != nil || !corrected {
		return err
	}
	a.correcting = true
	defer func() { a.correcting = false }()
	return a.compareChain(ctx, t, into)
}

func (a *audit) compareChain(ctx context.Context, t *plan.Table, into *Model) error {
	if t.Kind != plan.Derived {
		return a.compareStored(ctx, t, into)
	}
	err := a.compareDerived(ctx, t, into)
	if kind := diag.KindOf(err); kind == diag.BadQuery || kind == diag.TooLarge || kind == diag.Waiting {
		into.Status, into.Reason = worst(into.Status, Skipped), "it cannot be computed for the day: "+err.Error()
		return nil
	}
	return err
}
