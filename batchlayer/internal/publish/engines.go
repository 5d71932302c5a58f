package publish

import (
	"cmp"
	"context"
	"errors"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/hadoop"
	"github.com/tideline-data/tideline/batchlayer/internal/inputs"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/audit"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Engine is where the tasks of a run execute.
type Engine string

// The engines.
const (
	Local  Engine = "local"
	Hadoop Engine = "hadoop"
)

// Check refuses an unknown engine. An empty one stands for the default.
func (e Engine) Check() error {
	if e != "" && e != Local && e != Hadoop {
		return diag.New(diag.Usage, "the engine is local or hadoop, not %q", e)
	}
	return nil
}

// Engines is what a Publisher can run tasks on.
type Engines struct {
	// Default is for orders that name no engine; Local if empty.
	Default Engine
	Local   engine.Local
	// Cluster returns Hadoop, or why it cannot be used.
	Cluster func() (hadoop.Cluster, error)
}

func (p *Publisher) engineFor(asked Engine) Engine { return cmp.Or(asked, p.engines.Default, Local) }

// CheckEngine reports why an order for an engine would be refused.
func (p *Publisher) CheckEngine(asked Engine) error {
	if e := p.engineFor(asked); e != Hadoop {
		return e.Check()
	}
	_, err := p.engines.Cluster()
	return err
}

// mergeTries bounds how often Hadoop's merge tasks start over.
const mergeTries = 3

// store computes rows into the warehouse, under j.id as it is afterwards, and counts them.
func (j *job) store(ctx context.Context, work engine.Job, holdings engine.Holdings, choose engine.Chooser) (out *engine.Output, counts engine.PerDay[int64], err error) {
	rows := engine.NewInserter(j.env.Warehouse, j.id, j.engine.Memory/4)
	if j.report.Engine == Local {
		out, err = j.engine.Run(ctx, work, holdings, choose, rows.Add)
	} else {
		cluster, failure := j.engines.Cluster()
		if failure != nil {
			return nil, nil, failure
		}
		session := cluster.Open(j.engine.Dimensions, j.inForce, choose, j.order.say)
		defer j.closeSession(ctx, session)
		if cluster.Warehouse != "" {
			out, err = j.engine.Drive(ctx, session, work, holdings, func(ctx context.Context, work engine.Job, tasks []engine.MergeTask) (err error) {
				counts, err = j.storeFrom(ctx, session, work, tasks)
				return err
			})
			return out, counts, err
		}
		out, err = j.engine.RunOn(ctx, session, work, holdings, rows.Add)
	}
	if err == nil {
		counts, err = rows.Finish(ctx)
	}
	return out, counts, err
}

func (j *job) storeFrom(ctx context.Context, session *hadoop.Session, work engine.Job, tasks []engine.MergeTask) (engine.PerDay[int64], error) {
	counts, err := session.Store(ctx, work, tasks, j.id)
	for try := 1; try < mergeTries && errors.Is(err, hadoop.ErrRepeated); try++ {
		j.order.say(err.Error() + "; all merge tasks start again")
		if err = j.writeAs(ctx, store.NewRun()); err == nil {
			counts, err = session.Store(ctx, work, tasks, j.id)
		}
	}
	tallier, audited := j.env.Warehouse.(audit.Tallier)
	for name, days := range counts {
		if audited && err == nil {
			err = tallier.Tally(ctx, work.Plan.Table(name).Layout.ID, store.Counts{j.id: days})
		}
	}
	return counts, err
}

func (p *Publisher) closeSession(ctx context.Context, session *hadoop.Session) {
	if err := session.Close(ctx); err != nil {
		p.env.Logger.Warn("cannot remove a Hadoop job's files; a later run will", "error", err)
	}
}

// Compute gives sink a job's rows, from the default engine. It needs no lease, and stores nothing.
func (p *Publisher) Compute(ctx context.Context, work engine.Job, holdings engine.Holdings, inForce catalog.InForce, sink engine.Sink) (err error) {
	choose := inputs.NewChoices(inForce, p.engine.Dimensions.ForSpeed).Choose
	if p.engineFor("") == Local {
		_, err = p.engine.Run(ctx, work, holdings, choose, sink)
		return err
	}
	cluster, err := p.engines.Cluster()
	if err != nil {
		return err
	}
	session := cluster.OpenBeside(p.engine.Dimensions, inForce, choose)
	defer p.closeSession(ctx, session)
	_, err = p.engine.RunOn(ctx, session, work, holdings, sink)
	return err
}
