//go:build stack

package harness

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func storeEnv(t testing.TB) []string {
	var env []string
	for _, name := range []string{"TIDELINE_KAFKA", "TIDELINE_LAKE", "TIDELINE_CLICKHOUSE", "TIDELINE_REDIS"} {
		require.NotEmpty(t, os.Getenv(name), "%s is not set: run make stack-up and source .stack/env", name)
		env = append(env, name+"="+os.Getenv(name))
	}
	return env
}
