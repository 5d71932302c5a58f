//go:build chaos

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

var sourceStart = regexp.MustCompile(`(?m)^(  ods_\w+:\n)(    partitions: \d+\n)?`)

// raisePartitions gives every source one more than the last time, and restarts the processes in turn.
func (r *run) raisePartitions(processes ...*harness.Server) {
	const byDefault = 4
	name := filepath.Join(r.front.Project, "tideline.yaml")
	config, err := os.ReadFile(name)
	require.NoError(r.t, err)
	require.Regexp(r.t, sourceStart, string(config))
	r.raises++
	config = sourceStart.ReplaceAll(config, fmt.Appendf(nil, "${1}    partitions: %d\n", byDefault+r.raises))
	require.NoError(r.t, os.WriteFile(name, config, 0o600))
	for _, s := range processes {
		s.Stop()
		s.Start()
		r.pause(tick)
	}
}
