package hadoop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/catalog"
	"github.com/tideline-data/tideline/internal/storage/store"
)

const stageVersion = 3

// The files of a session and of each stage.
const (
	programName = "tideline"
	stageName   = "stage.json"
	// warehouseName holds the warehouse's address, which may have a password. It is not put in the
	// lake: Hadoop takes it from the server through a folder that only the job's user can read.
	warehouseName = "warehouse"
	inputName     = "tasks"
	outputName    = "output"
)

// stage is all that the tasks of one Hadoop job are told. It has Maps, Reduces or Merges.
type stage struct {
	Version   int                 `json:"version"`
	Lake      string              `json:"lake"`
	Dir       string              `json:"dir"`
	Memory    int                 `json:"memory"`
	Job       engine.Job          `json:"job"`
	Snapshots offer               `json:"snapshots"`
	Maps      []engine.MapTask    `json:"maps,omitempty"`
	Reduces   []engine.ReduceTask `json:"reduces,omitempty"`
	Merges    []engine.MergeTask  `json:"merges,omitempty"`
	// Run is that under which Merges insert.
	Run store.Run `json:"run,omitempty"`
}

func (st stage) tasks() int { return len(st.Maps) + len(st.Reduces) + len(st.Merges) }

// result is the line that a task prints. It has Output or Fault.
type result struct {
	Task      int             `json:"task"`
	Output    *engine.Output  `json:"output,omitempty"`
	Snapshots catalog.InForce `json:"snapshots,omitempty"`
	Fault     *fault          `json:"fault,omitempty"`
	// A merge task counts the rows that it has stored, unless it finds that an earlier attempt has begun to.
	Stored engine.PerDay[int64] `json:"stored,omitempty"`
	Repeat bool                 `json:"repeat,omitempty"`
}

// fault is an error that another attempt would meet again.
type fault struct {
	Kind    diag.Kind `json:"kind"`
	Message string    `json:"message"`
	Hint    string    `json:"hint,omitempty"`
}

// readResults returns what Hadoop committed, which must be one result of each task.
func readResults(ctx context.Context, lake store.Lake, st stage) ([]result, error) {
	dir := st.Dir + "/" + outputName
	names, err := lake.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, "_SUCCESS") {
		return nil, diag.New(diag.Unavailable, "Hadoop committed no output to %s in the lake", dir).
			WithHint("check that Hadoop's fs.defaultFS is the HDFS in --lake")
	}
	var results []result
	for _, name := range names {
		if strings.HasPrefix(name, "part-") {
			if results, err = appendResults(ctx, lake, dir+"/"+name, results); err != nil {
				return nil, fmt.Errorf("read Hadoop's output %s/%s: %w", dir, name, err)
			}
		}
	}
	slices.SortFunc(results, func(a, b result) int { return a.Task - b.Task })
	whole := len(results) == st.tasks()
	for i, r := range results {
		whole = whole && r.Task == i && (r.Output != nil || r.Fault != nil)
	}
	if !whole {
		return nil, diag.New(diag.Unavailable, "Hadoop's output in %s is not one result for each of %d tasks", dir, st.tasks())
	}
	return results, nil
}

func appendResults(ctx context.Context, lake store.Lake, name string, results []result) ([]result, error) {
	file, err := lake.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	for lines := json.NewDecoder(io.NewSectionReader(file, 0, file.Size())); ; {
		var r result
		if err := lines.Decode(&r); errors.Is(err, io.EOF) {
			return results, nil
		} else if err != nil {
			return nil, err
		}
		results = append(results, r)
	}
}
