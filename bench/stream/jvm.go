package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tideline-data/tideline/bench/internal/rig"
)

// jvm is one process that runs a workload's job again and again, so that it stays warm. For each
// line that it is sent, it answers with its version, and the job's milliseconds of CPU and of wall time.
type jvm struct {
	*bench
	engine string
	// order returns the line that asks for a job which writes to the topic output.
	order   func(from topics, output string) (string, error)
	process *rig.Peer
}

// warm starts the class Runner of a folder under -peers-dir, and has it run the job on a few events.
func (j *jvm) warm(ctx context.Context, w workload, folder, heap string) (peer, error) {
	few, err := j.send(ctx, w.input, j.prefix+"warm.", j.warmUp)
	if err != nil {
		return nil, err
	}
	folder = filepath.Join(j.tools, folder)
	cmd := exec.CommandContext(ctx, "java", "-Xmx"+heap, "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"--add-opens=java.base/java.util=ALL-UNNAMED", "-Djava.io.tmpdir="+j.dir, "-Ditems="+j.itemsFile(),
		"-cp", filepath.Join(folder, "classes")+":"+filepath.Join(folder, "jars", "*"), "Runner")
	if j.process, err = rig.LaunchPeer(cmd, filepath.Join(j.dir, j.engine+" "+w.name+".log")); err != nil {
		return nil, err
	}
	if _, _, err := j.run(ctx, few); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func (j *jvm) Close() error { return j.process.Close() }

// errRace is a failure that Flink's Runner.java explains. Such a job is not charged.
var errRace = errors.New("the Flink job paused a partition that had ended")

func (j *jvm) run(ctx context.Context, from topics) (c cost, rows []string, err error) {
	const attempts = 5
	for range attempts {
		if c, rows, err = j.attempt(ctx, from); !errors.Is(err, errRace) {
			break
		}
		fmt.Fprintln(os.Stderr, err)
	}
	return c, rows, err
}

func (j *jvm) attempt(ctx context.Context, from topics) (c cost, rows []string, err error) {
	j.outputs++
	output := fmt.Sprintf("%sanswer.%d", j.prefix, j.outputs)
	order, err := j.order(from, output)
	if err != nil {
		return c, nil, err
	}
	if _, err := j.log.Foreign(ctx, output, 1); err != nil {
		return c, nil, err
	}
	if err := rig.ResetPeak(j.process.Pid()); err != nil {
		return c, nil, err
	}
	err = c.chargeServers(func() error {
		var version string
		var cpu, wall time.Duration
		if _, err = fmt.Fprintln(j.process.Orders, order); err == nil {
			_, err = fmt.Fscanln(j.process.Replies, &version, &cpu, &wall)
		}
		if err != nil {
			return fmt.Errorf("the %s job failed: %w\n%s", j.engine, err, j.process.Log())
		}
		if version == "again" {
			return errRace
		}
		usage, err := j.process.Usage()
		c.engine, c.cpu, c.wall, c.peak = j.engine+" "+version, cpu*time.Millisecond, wall*time.Millisecond, usage.Peak
		return err
	})
	if err != nil {
		return c, nil, err
	}
	lines, err := j.committed(ctx, output)
	if err == nil {
		rows, err = canonical(lines)
	}
	return c, rows, err
}

func (b *bench) openStreams(ctx context.Context, w workload) (peer, error) {
	order := func(from topics, output string) (string, error) {
		_, err := b.log.Foreign(ctx, from.prefix+"items", 1) // the dimension, which the job fills
		return fmt.Sprintf("%s %s %s %s %d", w.name, os.Getenv("TIDELINE_KAFKA"), from.prefix, output, from.events), err
	}
	return (&jvm{bench: b, engine: "Kafka Streams", order: order}).warm(ctx, w, "streams", "1536m")
}
