package batchlayer

import (
	"cmp"
	"context"
	"io"
	"regexp"

	"github.com/tideline-data/tideline/batchlayer/internal/engine"
	"github.com/tideline-data/tideline/batchlayer/internal/hadoop"
	"github.com/tideline-data/tideline/batchlayer/internal/publish"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/storage/store"
)

// Engine is where the tasks of a run execute.
type Engine = publish.Engine

// The engines.
const (
	Local  = publish.Local
	Hadoop = publish.Hadoop
)

// TaskCommand is the subcommand by which Hadoop starts this program. It must
// call RunTask with its one argument.
const TaskCommand = hadoop.TaskCommand

const defaultContainers = 8

// HadoopOptions is what the Hadoop engine needs besides a lake in HDFS.
type HadoopOptions struct {
	// Lake and Warehouse are addresses, for tasks to open. An embedded warehouse has none.
	Lake, Warehouse string
	// Mapred is Hadoop's mapred command; the one on PATH if empty.
	Mapred string
	// Containers is the most tasks that a Hadoop job has; 8 if 0.
	Containers int
}

var withPassword = regexp.MustCompile(`://[^@]*:.*@`)

func (o HadoopOptions) cluster(lake store.Lake, local engine.Local) (hadoop.Cluster, error) {
	shared, ok := lake.(hadoop.Lake)
	if !ok {
		return hadoop.Cluster{}, diag.New(diag.Usage, "the Hadoop engine needs the lake in HDFS").
			WithHint("start the server with --lake hdfs://HOST:PORT/PATH, or use the local engine")
	}
	if withPassword.MatchString(o.Lake) {
		return hadoop.Cluster{}, diag.New(diag.Usage, "the Hadoop engine would write the password in --lake to its jobs' files").
			WithHint("use a keytab that every node has")
	}
	return hadoop.Cluster{
		Lake: shared, Address: o.Lake, Warehouse: o.Warehouse, Scratch: local.Scratch, Mapred: cmp.Or(o.Mapred, "mapred"),
		Containers: cmp.Or(max(o.Containers, 0), defaultContainers), Memory: local.Memory,
	}, nil
}

// CheckEngine reports why Options.Engine cannot be used.
func (s *Service) CheckEngine() error { return s.publisher.CheckEngine("") }

// TaskReaders is what a Hadoop task reads with.
type TaskReaders = hadoop.Readers

// RunTask is one attempt at a Hadoop Streaming task, given its standard streams.
func RunTask(ctx context.Context, stageFile string, open hadoop.Opener, stdin io.Reader, stdout, stderr io.Writer) error {
	return hadoop.Work(ctx, stageFile, open, stdin, stdout, stderr)
}
