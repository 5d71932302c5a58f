package ingest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tideline-data/tideline/ingest"
	"github.com/tideline-data/tideline/internal/base/api"
	"github.com/tideline-data/tideline/internal/data/calendar"
	"github.com/tideline-data/tideline/internal/data/column"
	"github.com/tideline-data/tideline/internal/exec/source"
	"github.com/tideline-data/tideline/internal/sql/plan"
	"github.com/tideline-data/tideline/internal/storage/platform"
	"github.com/tideline-data/tideline/internal/storage/testenv"
)

// noon is the wall clock's time when a test starts.
var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func input(name string, t column.Type) plan.Input {
	return plan.Input{Field: column.Field{Name: name, Type: t}}
}

// project has one source, ods, with the columns id and at and an hour's lateness.
func project(partitions int, changes ...func(*plan.Source)) *plan.Project {
	s := &plan.Source{
		Schema: plan.Schema{Name: "ods", Columns: []plan.Input{input("id", column.BigintType), input("at", column.TimestampType)}},
		Time:   "at", Lateness: calendar.Hour, Partitions: partitions,
	}
	for _, change := range changes {
		change(s)
	}
	return &plan.Project{Version: plan.Version, Name: "test", Zone: calendar.UTC, Sources: []*plan.Source{s}}
}

func keyed(s *plan.Source) { s.Key = []string{"id"} }

func with(columns ...plan.Input) func(*plan.Source) {
	return func(s *plan.Source) { s.Columns = append(s.Columns, columns...) }
}

// rig is one process with its routes on loopback.
type rig struct {
	*ingest.Service
	t      *testing.T
	env    platform.Env
	clock  *atomic.Int64
	routes http.Handler
	client api.Client
}

func newRig(t *testing.T, p *plan.Project, changes ...func(*platform.Env)) *rig {
	clock := new(atomic.Int64)
	clock.Store(noon.UnixMicro())
	return start(t, testenv.New(t, p), clock, changes)
}

// sibling is another process on the same stores, or the same one after a restart.
func (r *rig) sibling(changes ...func(*platform.Env)) *rig {
	return start(r.t, testenv.Sibling(r.t, r.env), r.clock, changes)
}

func under(p *plan.Project) func(*platform.Env) { return func(env *platform.Env) { env.Project = p } }

func quiet(env *platform.Env) { env.Logger = slog.New(slog.DiscardHandler) }

func start(t *testing.T, env platform.Env, clock *atomic.Int64, changes []func(*platform.Env)) *rig {
	env.Now = func() time.Time { return time.UnixMicro(clock.Load()) }
	for _, change := range changes {
		change(&env)
	}
	service, err := ingest.New(t.Context(), env)
	require.NoError(t, err)
	mux := http.NewServeMux()
	for _, route := range service.Routes() {
		mux.HandleFunc(route.Method+" "+route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := route.Handle(w, r); err != nil {
				_ = api.WriteError(w, err) // the client may have gone
			}
		})
	}
	r := &rig{Service: service, t: t, env: env, clock: clock}
	r.serve(mux)
	return r
}

func (r *rig) serve(h http.Handler) {
	server := httptest.NewServer(h)
	r.t.Cleanup(server.Close)
	r.routes, r.client = h, api.Client{URL: server.URL}
}

// background runs work until stop is called or the test ends.
func background(t *testing.T, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- work(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

func (r *rig) run() (stop func()) { return background(r.t, r.Run) }

func (r *rig) pass(d time.Duration) { r.clock.Add(d.Microseconds()) }

func (r *rig) source() *plan.Source { return r.env.Project.Sources[0] }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "never happened: %s", what)
	}
}

func instant(text string) int64 {
	t, err := time.Parse("2006-01-02 15:04", "2026-"+text)
	if err != nil {
		panic(err)
	}
	return t.UnixMicro()
}

// event is a line of JSON. at is a month, day and time of 2026: "03-10 09:00".
func event(id int, at string) string { return fmt.Sprintf(`{"id":%d,"at":"2026-%s"}`+"\n", id, at) }

// events gives each id from from up to, but without, to an event that many seconds into March.
func events(from, to int) string {
	var lines strings.Builder
	for id := from; id < to; id++ {
		lines.WriteString(event(id, time.UnixMicro(instant("03-01 00:00")).UTC().Add(time.Duration(id)*time.Second).Format("01-02 15:04:05")))
	}
	return lines.String()
}

func numbers(from, to int) (ids []string) {
	for id := from; id < to; id++ {
		ids = append(ids, fmt.Sprint(id))
	}
	slices.Sort(ids)
	return ids
}

func (r *rig) accept(lines ...string) ingest.Report {
	r.t.Helper()
	report, err := r.Accept(r.t.Context(), "ods", "application/x-ndjson", strings.NewReader(strings.Join(lines, "")))
	require.NoError(r.t, err)
	return report
}

func (r *rig) post(key string, body io.Reader) (report ingest.Report, err error) {
	reply, err := r.client.Do(r.t.Context(), http.MethodPost, "/v1/sources/ods/events", http.Header{"Idempotency-Key": {key}}, body)
	if err != nil {
		return report, err
	}
	defer reply.Body.Close() //nolint:errcheck // only read
	return report, json.NewDecoder(reply.Body).Decode(&report)
}

func (r *rig) tryLoad(ctx context.Context, o ingest.LoadOptions) (ingest.LoadReport, error) {
	o.Source = "ods"
	sources, err := ingest.Describe(ctx, r.client, o)
	if err != nil {
		return ingest.LoadReport{}, err
	}
	return ingest.Load(ctx, r.client, sources, o)
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "events")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// load returns the summary of loading a file with this content.
func (r *rig) load(content string) string {
	r.t.Helper()
	report, err := r.tryLoad(r.t.Context(), ingest.LoadOptions{Files: []string{file(r.t, content)}, RetryFor: time.Minute})
	require.NoError(r.t, err)
	return strings.TrimPrefix(report.String(), "ods: ")
}

// show adds a line per event: its columns, and whether it is late or a delete.
func (r *rig) show(lines []string, e source.Events) []string {
	for _, row := range e.Batch.Sel {
		var cells []string
		for _, v := range e.Batch.Cols {
			if x := v.Get(int(row)); x.Null {
				cells = append(cells, "NULL")
			} else {
				cells = append(cells, x.Format(v.Type, r.env.Project.Zone))
			}
		}
		if e.Late[row] {
			cells = append(cells, "late")
		}
		if e.Batch.Retracts(row) {
			cells = append(cells, "deleted")
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	return lines
}

// partition returns a partition's events as the feed gives them, and its last position.
func (r *rig) partition(p int, columns ...string) (lines []string, at source.Position) {
	r.t.Helper()
	for at = source.Beginning; ; {
		all, next, err := r.Feed().Read(r.t.Context(), source.Request{Source: r.source(), Columns: columns}, p, at, 0)
		require.NoError(r.t, err)
		for _, e := range all {
			lines = r.show(lines, e)
		}
		if next == at {
			return lines, at
		}
		at = next
	}
}

// logged returns the events of all partitions, sorted.
func (r *rig) logged(columns ...string) (lines []string) {
	r.t.Helper()
	for p := range r.source().Partitions {
		more, _ := r.partition(p, columns...)
		lines = append(lines, more...)
	}
	slices.Sort(lines)
	return lines
}

func (r *rig) holdings() *source.Holdings {
	r.t.Helper()
	h, err := r.Archive().Holdings(r.t.Context(), "ods")
	require.NoError(r.t, err)
	return h
}

// settle returns the lake's files, by day, once it has everything.
func (r *rig) settle() (files []source.File) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	require.NoError(r.t, r.Archive().Settle(ctx))
	days := r.holdings().Days
	for _, day := range slices.Sorted(maps.Keys(days)) {
		files = append(files, days[day]...)
	}
	return files
}

func (r *rig) scan(files []source.File, columns ...string) (lines []string) {
	r.t.Helper()
	for _, f := range files {
		require.NoError(r.t, r.Archive().Scan(r.t.Context(), source.Request{Source: r.source(), Columns: columns, Late: true}, f, func(e source.Events) error {
			lines = r.show(lines, e)
			return nil
		}))
	}
	return lines
}

// archived returns the lake's events, sorted, once it has everything.
func (r *rig) archived(columns ...string) []string {
	r.t.Helper()
	return slices.Sorted(slices.Values(r.scan(r.settle(), columns...)))
}

// stored lists the data files that lie in the lake, whether they count or not.
func (r *rig) stored() (names []string) {
	folders, err := r.env.Lake.List(r.t.Context(), "ods")
	require.NoError(r.t, err)
	for _, folder := range folders {
		files, err := r.env.Lake.List(r.t.Context(), "ods/"+folder)
		require.NoError(r.t, err)
		for _, name := range files {
			if strings.HasSuffix(name, ".parquet") {
				names = append(names, "ods/"+folder+"/"+name)
			}
		}
	}
	return names
}

func (r *rig) counts() ingest.Counts {
	r.t.Helper()
	c, err := r.Counts(r.t.Context(), "ods")
	require.NoError(r.t, err)
	return c
}

func (r *rig) rejects() ingest.Rejects {
	r.t.Helper()
	page, err := ingest.ListRejects(r.t.Context(), r.client, "", 0, 100)
	require.NoError(r.t, err)
	return page
}

// together calls work n times at once, and fails the test on any error.
func together(t *testing.T, n int, work func(i int) error) {
	t.Helper()
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	require.NoError(t, group.Wait())
}
