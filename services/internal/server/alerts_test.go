package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/infra"
)

var (
	description = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}`)
	selector    = regexp.MustCompile(`(tideline_\w+)(?:\{(\w+))?`)
	grouping    = regexp.MustCompile(`by \(([^)]*)\)`)
)

func readFile(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../..", name))
	require.NoError(t, err)
	return string(text)
}

// metricLabels lists the labels of each metric that a server can report.
func metricLabels(t *testing.T) map[string][]string {
	s, err := Open(t.Context(), Config{
		ProjectDir: "../../../models/examples/shop", Stores: infra.Options{Data: t.TempDir()},
		BatchMemory: 1 << 20, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		s.registry.Describe(descriptions)
	}()
	labels := map[string][]string{}
	for d := range descriptions {
		parts := description.FindStringSubmatch(d.String())
		labels[parts[1]] = strings.Split(parts[2], ",")
	}
	return labels
}

func TestAlertsAndTheirManualNameRealMetrics(t *testing.T) {
	labels, manual := metricLabels(t), readFile(t, "docs/reference/operations.md")
	for _, name := range selector.FindAllStringSubmatch(manual, -1) {
		require.Contains(t, labels, name[1])
	}
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "infra/deploy/prometheus/alerts.yml")), &file))
	require.NotEmpty(t, file.Groups[0].Rules)
	for _, rule := range file.Groups[0].Rules {
		require.NotEmpty(t, rule.Annotations["description"], "%s must say what to do", rule.Alert)
		for _, metric := range selector.FindAllStringSubmatch(rule.Expr, -1) {
			require.Contains(t, labels, metric[1], rule.Alert)
			used := strings.Fields(metric[2])
			for _, by := range grouping.FindAllStringSubmatch(rule.Expr, -1) {
				used = append(used, strings.Split(by[1], ", ")...)
			}
			require.Subset(t, labels[metric[1]], used, rule.Alert)
		}
	}
}
