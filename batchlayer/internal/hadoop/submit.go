package hadoop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/tideline-data/tideline/internal/base/diag"
)

// TaskCommand is the subcommand of the program that calls Work.
const TaskCommand = "hadoop-task"

const (
	// A container also holds Streaming's JVM, which only passes a few lines on.
	jvmMiB = 384
	// keptLines is how much of what mapred printed an error quotes.
	keptLines = 12
)

var jobID = regexp.MustCompile(`Running job: (job_\w+)`)

func (s *Session) arguments(kind string, st stage) []string {
	uri, goMiB := s.Lake.HadoopURI, max(s.Memory>>20*3/2, 128)
	files := uri(s.dir+"/"+programName) + "," + uri(st.Dir+"/"+stageName)
	args := []string{"streaming", "-files", files}
	if len(st.Merges) > 0 {
		args = []string{"streaming", "-files", files + "," + s.addressFile, "-D", "mapreduce.map.speculative=false"}
	}
	for _, setting := range []string{
		fmt.Sprintf("mapreduce.job.name=tideline %s %s %s", st.Job.Plan.Name, st.Job.Days[0], kind),
		"mapreduce.framework.name=yarn",
		"mapreduce.job.reduces=0",
		"mapreduce.fileoutputcommitter.algorithm.version=1", // version 2 shows the output of a failed attempt
		"mapreduce.fileoutputcommitter.marksuccessfuljobs=true",
		"mapreduce.output.fileoutputformat.compress=false",
		"stream.map.input.ignoreKey=true",
		fmt.Sprintf("mapreduce.input.lineinputformat.linespermap=%d", (st.tasks()+s.Containers-1)/s.Containers),
		fmt.Sprintf("mapreduce.map.memory.mb=%d", goMiB+jvmMiB),
		"mapreduce.map.java.opts=-Xmx192m",
	} {
		args = append(args, "-D", setting)
	}
	return append(args,
		"-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat",
		"-input", uri(st.Dir+"/"+inputName), "-output", uri(st.Dir+"/"+outputName),
		"-cmdenv", fmt.Sprintf("GOMEMLIMIT=%dMiB", goMiB),
		"-mapper", "./"+programName+" "+TaskCommand+" "+stageName)
}

// submit runs a stage's job to its end, and kills it if ctx ends first.
func (s *Session) submit(ctx context.Context, kind string, st stage) error {
	printed := &transcript{started: func(id string) { s.say(fmt.Sprintf("running %d %s tasks as Hadoop's %s", st.tasks(), kind, id)) }}
	err := s.mapred(ctx, printed, s.arguments(kind, st)...)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.Join(ctx.Err(), s.kill(ctx, printed.job))
	case printed.job == "":
		return diag.New(diag.Unavailable, "cannot start a Hadoop job with %s: %w%s", s.Mapred, err, printed).
			WithHint("check --mapred, that YARN is running, and that Hadoop's fs.defaultFS is the HDFS in --lake")
	}
	return diag.New(diag.Unavailable, "Hadoop's %s failed: %w%s", printed.job, err, printed).
		WithHint("see its tasks' stderr with: yarn logs -applicationId %s", strings.Replace(printed.job, "job", "application", 1))
}

func (s *Session) kill(ctx context.Context, job string) error {
	if job == "" {
		return nil // if one was on its way, it fails when its files are removed
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	printed := &transcript{started: func(string) {}}
	if err := s.mapred(ctx, printed, "job", "-kill", job); err != nil {
		return fmt.Errorf("kill Hadoop's %s: %w%s", job, err, printed)
	}
	return nil
}

func (s *Session) mapred(ctx context.Context, printed *transcript, args ...string) error {
	cmd := exec.CommandContext(ctx, s.Mapred, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = printed, printed, 5*time.Second
	return cmd.Run()
}

// transcript watches what mapred prints for the job's id, and keeps the last
// lines that are not indented, as counters and stack frames are.
type transcript struct {
	started func(job string)
	job     string
	lines   []string
	rest    []byte
}

func (t *transcript) Write(p []byte) (int, error) {
	t.rest = append(t.rest, p...)
	for {
		line, rest, whole := bytes.Cut(t.rest, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		if found := jobID.FindSubmatch(line); found != nil && t.job == "" {
			t.job = string(found[1])
			t.started(t.job)
		}
		if len(line) > 0 && line[0] != '\t' {
			t.lines = append(t.lines[max(0, len(t.lines)+1-keptLines):], fmt.Sprintf("\n    %.300s", line))
		}
		t.rest = rest
	}
}

func (t *transcript) String() string { return strings.Join(t.lines, "") }
