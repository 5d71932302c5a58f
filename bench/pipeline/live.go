package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/bench/internal/pageviews"
	"github.com/tideline-data/tideline/bench/internal/rig"
	"github.com/tideline-data/tideline/internal/base/retry"
)

//go:embed project
var files embed.FS

const (
	liveModel = "dws_category_minute"
	// connections bounds the requests in flight.
	connections = 64
)

// live is a server on the real stores, and the traffic for it.
type live struct {
	*rig.Server
	*traffic
	// acked holds when each request was acknowledged. It is complete once send has returned.
	acked []time.Time
	// accepted counts the events acknowledged so far, and bytes what was sent of them.
	accepted, bytes atomic.Int64
}

// withLive runs measure on a new project that has its dimension and a running job.
func withLive(ctx context.Context, o options, t *traffic, measure func(*live) error) (err error) {
	root, err := fs.Sub(files, "project")
	if err != nil {
		return err
	}
	project, err := rig.NewProject(o.binary, root, rig.Real)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, project.Close()) }()
	if o.partitions > 0 {
		if err := setPartitions(project, o.partitions); err != nil {
			return err
		}
	}
	l := &live{traffic: t, acked: make([]time.Time, t.requests)}
	if l.Server, err = project.Up(ctx); err != nil {
		return err
	}
	snapshot := filepath.Join(project.Scratch, "items.csv")
	if err := os.WriteFile(snapshot, t.dimension(), 0o600); err != nil {
		return err
	}
	for _, command := range [][]string{{"load", "dim_items", snapshot}, {"advance", time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)}, {"wait"}} {
		if _, _, err := l.Command(ctx, command...); err != nil {
			return err
		}
	}
	t.start = time.Now()
	return measure(l)
}

// send posts each request when it is due, or as soon after as a connection is free.
// It gives up when it has fallen a minute behind.
func (l *live) send(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(connections)
	bodies := make(chan []byte, connections)
	for request := 0; request < l.requests && retry.Sleep(ctx, time.Until(l.due(request))); request++ {
		group.Go(func() (err error) {
			if behind := time.Since(l.due(request)); behind > time.Minute {
				return fmt.Errorf("the sender is %v behind after %d events: the server does not keep this rate", behind, l.accepted.Load())
			}
			var body []byte
			select {
			case body = <-bodies:
			default:
			}
			body = l.appendRequest(body[:0], request)
			if err := l.post(ctx, request, body); err != nil {
				return err
			}
			l.acked[request] = time.Now()
			l.accepted.Add(int64(l.perRequest))
			l.bytes.Add(int64(len(body)))
			bodies <- body
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if sent := int(l.accepted.Load()); sent != l.events() {
		return fmt.Errorf("interrupted after %d of %d events", sent, l.events())
	}
	return nil
}

func (l *live) post(ctx context.Context, number int, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.URL+"/v1/sources/ods_views/events", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/x-ndjson"}, "Idempotency-Key": {strconv.Itoa(number)}}
	reply, err := l.Client.Do(request)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(reply.Body)
	if err = errors.Join(err, reply.Body.Close()); err != nil {
		return err
	}
	var report struct{ Accepted int }
	if json.Unmarshal(text, &report) != nil || report.Accepted != l.perRequest {
		return fmt.Errorf("request %d: %s: %.500s", number, reply.Status, text)
	}
	return nil
}

// status is what the benchmarks read of GET /v1/status, for one source and one model.
type status struct {
	Sources [1]struct{ Acknowledged, Archived, Late int }
	Models  [1]struct {
		AsOf time.Time `json:"as_of"`
	}
	Problems []string
}

func statusOf(ctx context.Context, s *rig.Server) (now status, err error) {
	var page bytes.Buffer
	if err := s.Get(ctx, "/v1/status", &page); err != nil {
		return now, err
	}
	err = json.Unmarshal(page.Bytes(), &now)
	return now, err
}

// rowsOf returns the rows of a table as lines of CSV. parameters start with an ampersand.
func rowsOf(ctx context.Context, s *rig.Server, table, parameters string) ([]string, error) {
	var page strings.Builder
	if err := s.Get(ctx, "/v1/tables/"+table+"?format=csv&limit=100000000"+parameters, &page); err != nil {
		return nil, err
	}
	return strings.FieldsFunc(page.String(), func(c rune) bool { return c == '\r' || c == '\n' })[1:], nil
}

// verify waits for all that was sent, and checks the model and the archive's count.
func (l *live) verify(ctx context.Context) error {
	if _, _, err := l.Command(ctx, "wait"); err != nil {
		return err
	}
	now, err := statusOf(ctx, l.Server)
	if err != nil {
		return err
	}
	if source := now.Sources[0]; source.Acknowledged != l.events() || source.Archived != l.events() || source.Late > 0 {
		return fmt.Errorf("%d events were sent, and the server counts %+v", l.events(), source)
	}
	rows, err := rowsOf(ctx, l.Server, liveModel, "")
	if err != nil {
		return err
	}
	if err := pageviews.Compare(pageviews.Outcome{Engine: "Tideline", Rows: rows}, pageviews.Outcome{Engine: "the sender", Rows: l.answer()}); err != nil {
		return err
	}
	fmt.Printf("%d events of %d bytes, %d to a request. All are archived, and all %d rows equal the sender's own count.\n\n",
		l.events(), int(l.bytes.Load())/l.events(), l.perRequest, len(rows))
	return nil
}

// ackDelays gives the seconds from when each of some requests was due to its acknowledgement.
func (l *live) ackDelays(from, to int) (delays rig.Sample) {
	for request := from; request < to; request++ {
		delays = append(delays, l.acked[request].Sub(l.due(request)).Seconds())
	}
	return delays
}
