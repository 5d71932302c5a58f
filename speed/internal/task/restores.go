package task

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Restores counts what a process's tasks do to start. A count that keeps rising means that tasks fail or move.
type Restores struct {
	count, bytes prometheus.Counter
	warm         prometheus.Gauge
}

// NewRestores returns counters at zero.
func NewRestores() Restores {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return Restores{
		count: counter("tideline_speed_restores_total", "Times that a task has started in this process."),
		bytes: counter("tideline_speed_restored_bytes_total", "State that those tasks read from their changelogs."),
		warm:  prometheus.NewGauge(prometheus.GaugeOpts{Name: "tideline_speed_warm_standbys", Help: "Tasks of other processes that this one has caught up with."}),
	}
}

// Collectors lists the counters.
func (r Restores) Collectors() []prometheus.Collector {
	return []prometheus.Collector{r.count, r.bytes, r.warm}
}

func (t *task) noteRestored(began time.Time, read int) {
	t.env.Restores.count.Inc()
	t.env.Restores.bytes.Add(float64(read))
	if bytes := t.state.Bytes(); bytes > 0 {
		t.env.Logger.Info("restored a speed task", "job", t.spec.ID, "task", t.index, "bytes", bytes, "read", read, "took", time.Since(began).Round(time.Millisecond))
	}
}
