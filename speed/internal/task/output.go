package task

import (
	"encoding/json"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// output is what a task has for the job's sinks.
type output struct {
	lanes  []job.Outbox
	own    int
	helped []job.Piece
}

func newOutput(spec job.Spec, task, limit int) output {
	o := output{lanes: make([]job.Outbox, spec.Helpers+1), own: spec.Lane(task)}
	for lane := range o.lanes {
		o.lanes[lane] = job.Outbox{Partition: spec.Output(lane), Limit: limit}
	}
	return o
}

// addRows returns those that are too large for the log.
func (o *output) addRows(table string, day calendar.Day, b *column.Batch) (oversized []int32) {
	before := o.bytes()
	oversized = o.lanes[o.own].AddRows(table, int64(day), b)
	if o.own > 0 && o.bytes() > before {
		o.helped = append(o.helped, job.Piece{Table: table, Day: day, Bytes: o.bytes() - before})
	}
	return oversized
}

func (o *output) bytes() int { return o.lanes[o.own].Bytes() }

func (o *output) report(r job.Report) error {
	r.Helped, o.helped = o.helped, nil
	for lane := range o.lanes {
		body, err := json.Marshal(r)
		if err != nil {
			return err
		}
		if o.lanes[lane].Add(job.Frame{Kind: job.Done, Body: body}); r.Marker == nil {
			break
		}
		r = job.Report{Task: r.Task, Marker: &job.Marker{Sent: r.Marker.Sent}}
	}
	return nil
}

func (o *output) take() (records []store.Record) {
	for lane := range o.lanes {
		records = append(records, o.lanes[lane].Take()...)
	}
	return records
}
