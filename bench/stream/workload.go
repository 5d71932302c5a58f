package main

import (
	"embed"
	"fmt"
	"os"
	"runtime"
	"strconv"
)

//go:embed workloads flink/job.sql
var files embed.FS

// workload is one question, asked in workloads/NAME in each dialect.
type workload struct {
	name, title string
	input       input
	// model is what Tideline calls it.
	model string
	// finished means that Tideline stores partial states, so the run ends with a query that merges them.
	finished bool
	// miniBatch and align are Flink's settings. Alignment bounds the state of a join whose sides are replayed.
	miniBatch, align bool
	// onDisk means that its state grows without bound, so Flink keeps it in RocksDB.
	onDisk bool
	// others names the peers besides Flink that can run it.
	others []string
}

var workloads = []workload{
	{name: "enrich", title: "filter and dimension join", input: views, model: "dwd_answer", others: []string{"streams"}},
	{name: "minute", title: "one-minute aggregate, exact distinct", input: views, model: "dws_answer", finished: true, others: []string{"streams", "clickhouse"}},
	{name: "hop", title: "one-hour hop every 5 s, top 10", input: views, model: "ads_answer", finished: true, miniBatch: true},
	{name: "join", title: "orders joined to payments, aggregated", input: orders, model: "dws_answer", finished: true, miniBatch: true, align: true},
	{name: "sessions", title: "sessions", input: views, model: "dws_answer", miniBatch: true},
	{name: "funnel", title: "left join with no bound, aggregated", input: orders, model: "dws_answer", finished: true, miniBatch: true, onDisk: true},
	{name: "asof", title: "as-of join to a change log", input: sales, model: "dws_answer", finished: true, align: true, onDisk: true},
}

func workloadNames() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

// render reads an embedded file and fills in ${CORES} and the given values.
func render(name string, values map[string]string) (string, error) {
	text, err := files.ReadFile(name)
	filled := os.Expand(string(text), func(key string) string {
		value, known := values[key]
		if key == "CORES" {
			value = strconv.Itoa(runtime.NumCPU())
		} else if !known {
			err = fmt.Errorf("%s: no value for %s", name, key)
		}
		return value
	})
	return filled, err
}
