package intake

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	accepted, rejected, skipped, repeated, refused, gaps *prometheus.CounterVec
	inboxLag                                             *prometheus.GaugeVec
}

func newMetrics(r prometheus.Registerer) *metrics {
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"source"}, more...))
	}
	return &metrics{
		accepted: counter("tideline_ingest_events_total", "Events acknowledged."),
		rejected: counter("tideline_ingest_rejected_total", "Records kept aside."),
		skipped:  counter("tideline_ingest_skipped_total", "Messages of a change log that are of other tables than the source's."),
		repeated: counter("tideline_ingest_repeated_total", "Records that were sent again and not added."),
		refused:  counter("tideline_ingest_refused_requests_total", "Requests that failed as a whole.", "code"),
		gaps:     counter("tideline_ingest_inbox_gaps_total", "Times that a user's topic dropped messages before they were read."),
		inboxLag: promauto.With(r).NewGaugeVec(prometheus.GaugeOpts{
			Name: "tideline_ingest_inbox_lag_offsets", Help: "Offsets of a user's topic that fall to this process and are yet to be read.",
		}, []string{"source"}),
	}
}

// Commits counts the times that events of a source have been acknowledged.
func (in *Intake) Commits(source string) int64 {
	if g := in.gates[source]; g != nil {
		return g.commits.Load()
	}
	return 0
}

func (m *metrics) count(p *parcel) {
	p.gate.commits.Add(1)
	m.accepted.WithLabelValues(p.gate.Name).Add(float64(p.report.Accepted))
	m.rejected.WithLabelValues(p.gate.Name).Add(float64(p.kept))
	m.skipped.WithLabelValues(p.gate.Name).Add(float64(p.report.Skipped))
}

// begin exports zeros, without which the first increase would go unseen.
func (m *metrics) begin(source string) {
	for _, counter := range []*prometheus.CounterVec{m.accepted, m.rejected, m.skipped, m.repeated, m.gaps} {
		counter.WithLabelValues(source)
	}
}
