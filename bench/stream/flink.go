package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
)

func (b *bench) openFlink(ctx context.Context, w workload) (peer, error) {
	heap := "1536m" // about what a task manager and a job manager have between them in Flink's own configuration file
	if w.onDisk {
		heap = "1280m" // which with job.sql's memory for RocksDB makes Tideline's default budget
	}
	order := func(from topics, output string) (string, error) { return b.writeScript(w, from.prefix, output) }
	return (&jvm{bench: b, engine: "Flink", order: order}).warm(ctx, w, "flink", heap)
}

func (b *bench) writeScript(w workload, prefix, output string) (path string, err error) {
	servers := `'properties.bootstrap.servers' = '` + os.Getenv("TIDELINE_KAFKA") + `'`
	source := `'connector' = 'kafka', ` + servers + `, 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'`
	if w.align != b.flipAlign {
		source += `, 'scan.watermark.alignment.group' = 'all', 'scan.watermark.alignment.max-drift' = '5min',
			'scan.watermark.alignment.update-interval' = '100ms'`
	} else { // with alignment, reading so far ahead would make errRace the rule
		source += `, 'properties.max.poll.records' = '5000'`
	}
	sink := `'topic' = '` + output + `', ` + servers + `, 'properties.transaction.timeout.ms' = '600000',
		'properties.batch.size' = '262144', 'properties.linger.ms' = '50',
		'value.format' = 'csv', 'value.csv.write-bigdecimal-in-scientific-notation' = 'false',
		'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '` + output + `'`
	query, err := render("workloads/"+w.name+"/flink.sql", map[string]string{
		"APPEND": `'connector' = 'kafka', ` + sink,
		"UPSERT": `'connector' = 'upsert-kafka', 'key.format' = 'csv', ` + sink,
	})
	if err != nil {
		return "", err
	}
	backend := "hashmap"
	if w.onDisk {
		backend = "rocksdb"
	}
	script, err := render("flink/job.sql", map[string]string{
		"DIR": b.dir, "PREFIX": prefix, "SOURCE": source, "QUERY": query, "BACKEND": backend,
		"JSON":       `'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'`,
		"MINI_BATCH": strconv.FormatBool(w.miniBatch != b.flipMiniBatch),
	})
	path = filepath.Join(b.dir, "job.sql")
	return path, errors.Join(err, os.WriteFile(path, []byte(script), 0o600))
}
