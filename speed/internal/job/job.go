// Package job is what the parts of a speed job agree on: its topics, the format
// of the records in them, and which tables it feeds.
//
// A job has a task for each partition number and one sink. A task commits its
// state, its positions, the rows that it sends to other tasks and its output in
// one transaction. The sink moves committed output into the warehouse, and makes it
// visible an epoch at a time. In a job with many tasks, helpers insert the rows of
// most: the output has a partition, a lane, for the sink and for each of them.
package job

import (
	"slices"
	"strconv"

	"github.com/tideline-data/tideline/internal/exec/flow"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Spec is a job as the deployment has it at one moment.
type Spec struct {
	ID string
	*catalog.Job
	// Tables holds the tables that it feeds, as the newest release has them.
	Tables []*plan.Table
}

// Find returns a job of a deployment, and false if it has none of that ID.
func Find(d *catalog.Deployment, id string) (Spec, bool) {
	spec := Spec{ID: id, Job: d.Jobs[id]}
	if spec.Job == nil {
		return spec, false
	}
	for _, own := range spec.Plan.Tables {
		if d.Next != nil && d.Next.Feeds[own.Name] == id {
			spec.Tables = append(spec.Tables, d.Next.Plan.Table(own.Name))
		} else if d.Live.Feeds[own.Name] == id {
			spec.Tables = append(spec.Tables, d.Live.Plan.Table(own.Name))
		}
	}
	return spec, true
}

// SameWork reports whether tasks started for s would do what those for other do.
func (s Spec) SameWork(other Spec) bool {
	return slices.EqualFunc(s.Tables, other.Tables, func(a, b *plan.Table) bool {
		return a.Name == b.Name && SameTopic(a, b) && a.Retention == b.Retention
	})
}

// SameTopic reports whether two tables are published alike, or neither is.
func SameTopic(a, b *plan.Table) bool {
	return a.Publish == b.Publish && (a.PublishKey == nil) == (b.PublishKey == nil) && slices.Equal(a.PublishKey, b.PublishKey)
}

// Graph returns the job's flow. Its steps are those of the plan that the job
// began with, since its state has their shape.
func (s Spec) Graph() *flow.Graph {
	project := *s.Plan
	project.Tables = slices.Clone(project.Tables)
	for i, own := range project.Tables {
		if at := slices.IndexFunc(s.Tables, func(t *plan.Table) bool { return t.Name == own.Name }); at >= 0 {
			table := *own
			// Without a topic it keeps its key, on which the shape of its state may depend.
			if table.Publish = s.Tables[at].Publish; table.Publish != "" {
				table.PublishKey = s.Tables[at].PublishKey
			}
			project.Tables[i] = &table
		}
	}
	return flow.Compile(&project, s.Tables, flow.Options{Tasks: s.Tasks, Publish: true})
}

// Name is the name of one of a job's topics, writers or groups.
func Name(id, part string) string { return "speed.v1." + id + "." + part }

// State is the changelog of a task's state.
func (s Spec) State(task int) store.Partition {
	return store.Partition{Topic: Name(s.ID, "state"), Index: task}
}

// SinkWriter is the name of the writer of a lane's progress.
func SinkWriter(id string, lane int) string {
	if lane == 0 {
		return Name(id, Sink)
	}
	return Name(id, Sink+"."+strconv.Itoa(lane))
}

// HelpersFor gives each four tasks a lane. There are at most 16, since each insert is a part that ClickHouse must merge.
func HelpersFor(tasks int) int { return min((tasks-1)/4, 15) }

// Lane returns that of a task's rows.
func (s Spec) Lane(task int) int { return task % (s.Helpers + 1) }

// Shuffle is where other tasks send rows to a task.
func (s Spec) Shuffle(task int) store.Partition {
	return store.Partition{Topic: Name(s.ID, "shuffle"), Index: task}
}

// Output is where tasks send rows to the sink, in lane 0, or to a helper. All lanes get all markers, and lane 0 all reports.
func (s Spec) Output(lane int) store.Partition {
	return store.Partition{Topic: Name(s.ID, "output"), Index: lane}
}

// Topics lists the job's topics.
func (s Spec) Topics() []store.Topic {
	return []store.Topic{
		{Name: s.State(0).Topic, Partitions: s.Tasks, Compact: true},
		{Name: s.Shuffle(0).Topic, Partitions: s.Tasks},
		{Name: s.Output(0).Topic, Partitions: s.Helpers + 1},
	}
}

// Folder is the ledger folder of all that a job records.
func Folder(id string) string { return "speed/" + id }

// Sink is the name of that part among the troubles.
const Sink = "sink"
