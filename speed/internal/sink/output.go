package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/storage/store"
	"github.com/tideline-data/tideline/speed/internal/job"
)

// output is how far the sink has read the job's output.
type output struct {
	next    int64
	open    *epoch
	markers []job.Marker // of the round at hand
	ended   []*epoch
}

// epoch is what the tasks wrote in one, apart from the rows themselves.
type epoch struct {
	from, to int64 // its number, and the next
	position int64 // in the output, after it
	amounts  map[tableDay]amount
	reports  []job.Report
}

type tableDay struct {
	table *table
	day   calendar.Day
}

func newEpoch(number int64) *epoch {
	return &epoch{from: number, to: number + 1, amounts: map[tableDay]amount{}}
}

func (e *epoch) count(at tableDay, bytes int) {
	e.amounts[at] = amount{e.amounts[at].inserts + 1, e.amounts[at].bytes + bytes}
}

// read fills the tables' pending rows from the output. While an epoch is open it waits
// a little for the rest, since an insert before its end would show nothing.
func (s *sink) read(ctx context.Context) (bytes int, err error) {
	var began time.Time
	for wait := 2 * time.Second; bytes < insertBytes; {
		var records []store.Record
		if records, s.output.next, err = s.env.Log.Read(ctx, s.spec.Output(s.lane), s.output.next, insertBytes-bytes, wait); err != nil {
			return 0, err
		}
		if len(records) == 0 && (wait == 0 || bytes == 0) {
			break
		}
		if bytes == 0 {
			began = time.Now()
		}
		for _, r := range records {
			if err := job.Frames(r, func(f job.Frame) error { return s.take(f, r.Offset) }); err != nil {
				return 0, fmt.Errorf("read the job's output at offset %d: %w", r.Offset, err)
			}
			bytes += len(r.Value)
		}
		if wait = 0; len(s.output.ended) == 0 && time.Since(began) < heartbeat {
			wait = insertEvery
		}
	}
	return bytes, ctx.Err()
}

func (s *sink) take(f job.Frame, offset int64) error {
	if f.Kind == job.Done {
		return s.takeReport(f.Body, offset)
	}
	t, open := s.tables[f.Name], s.output.open
	if t == nil {
		return nil // it has left the job
	}
	b, _, err := column.Decode(f.Body)
	at := tableDay{t, calendar.Day(f.Number)}
	t.pending = append(t.pending, store.Rows{Day: at.day, Seq: open.from, Batch: b})
	open.count(at, len(f.Body))
	return err
}

func (s *sink) takeReport(body []byte, offset int64) error {
	var r job.Report
	if err := json.Unmarshal(body, &r); err != nil {
		return err
	}
	o := &s.output
	for _, piece := range r.Helped {
		if t := s.tables[piece.Table]; t != nil {
			o.open.count(tableDay{t, piece.Day}, piece.Bytes)
		}
	}
	if o.open.reports = append(o.open.reports, r); r.Marker == nil {
		return nil
	}
	if o.markers = append(o.markers, *r.Marker); len(o.markers) < s.spec.Tasks {
		return nil
	}
	if job.EndsEpoch(o.markers) {
		o.open.position = offset + 1
		o.ended, o.open = append(o.ended, o.open), newEpoch(o.open.to)
	}
	o.markers = nil
	return nil
}
