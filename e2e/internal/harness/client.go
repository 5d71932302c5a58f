package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

var client = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 8}}

// Try runs a command against the server.
func (s *Server) Try(args ...string) Result {
	s.T.Helper()
	return run(s.T, command(cmp.Or(s.Binary, Binary), []string{"TIDELINE_URL=" + s.URL()}, args...))
}

// Run runs a command that must succeed, and returns its output.
func (s *Server) Run(args ...string) string {
	s.T.Helper()
	result := s.Try(args...)
	require.Zero(s.T, result.Status, "tideline %v: %s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// Load runs tideline load on a file with the given name and content.
func (s *Server) Load(table, name, content string, flags ...string) string {
	s.T.Helper()
	path := filepath.Join(s.T.TempDir(), name)
	require.NoError(s.T, os.WriteFile(path, []byte(content), 0o600))
	return s.Run(append([]string{"load", table, path}, flags...)...)
}

// Request makes one HTTP request.
func (s *Server) Request(method, path string, header http.Header, body string) (status int, reply []byte, err error) {
	request, err := http.NewRequest(method, s.URL()+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, errors.Join(err, response.Body.Close())
}

// Send posts JSON events, all of which must be accepted.
func (s *Server) Send(source string, events ...string) {
	s.T.Helper()
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	status, reply, err := s.Request(http.MethodPost, "/v1/sources/"+source+"/events", header, strings.Join(events, "\n"))
	require.NoError(s.T, err)
	require.Equal(s.T, http.StatusOK, status, "%s", reply)
	var report struct{ Accepted int }
	require.NoError(s.T, json.Unmarshal(reply, &report))
	require.GreaterOrEqual(s.T, report.Accepted, len(events), "%s", reply)
}

// Answer is the reply of GET /v1/tables/NAME.
type Answer struct {
	Columns  []struct{ Name, Type string }
	Rows     []map[string]json.RawMessage
	AsOf     string `json:"as_of"`
	Coverage []struct {
		Day, Layer string
		Stale      bool
		LateEvents int `json:"late_events"`
	}
}

// Query fetches a table, given as NAME or NAME?PARAMETERS.
func (s *Server) Query(table string) Answer {
	s.T.Helper()
	status, reply, err := s.Request(http.MethodGet, "/v1/tables/"+table, nil, "")
	// The stack's ClickHouse restarts when another test's server is killed in mid-query.
	for tries := 0; status == http.StatusServiceUnavailable && bytes.Contains(reply, []byte("ClickHouse")) && tries < 30; tries++ {
		time.Sleep(time.Second)
		status, reply, err = s.Request(http.MethodGet, "/v1/tables/"+table, nil, "")
	}
	require.NoError(s.T, err)
	require.Equal(s.T, http.StatusOK, status, "%s", reply)
	var answer Answer
	require.NoError(s.T, json.Unmarshal(reply, &answer))
	return answer
}

// Lines gives each row as its values, without quotes and with spaces between
// them, in sorted order.
func (a Answer) Lines() []string {
	lines := []string{}
	for _, row := range a.Rows {
		var cells [][]byte
		for _, c := range a.Columns {
			cells = append(cells, bytes.Trim(row[c.Name], `"`))
		}
		lines = append(lines, string(bytes.Join(cells, []byte(" "))))
	}
	slices.Sort(lines)
	return lines
}

// Expect requires a table to have exactly these Lines, in any order.
func (s *Server) Expect(table string, lines ...string) {
	s.T.Helper()
	require.Equal(s.T, append([]string{}, slices.Sorted(slices.Values(lines))...), s.Query(table).Lines(), table)
}
