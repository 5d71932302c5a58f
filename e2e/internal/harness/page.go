package harness

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// RunPage runs the shell blocks of a page of the manual in an empty folder, and
// looks for its text blocks in what they print.
func RunPage(t *testing.T, page string) {
	t.Helper()
	blocks := map[string][]string{}
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		blocks[block[1]] = append(blocks[block[1]], block[2])
	}
	address := FreeAddress(t)
	_, postgresPort, err := net.SplitHostPort(FreeAddress(t))
	require.NoError(t, err)
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	defer stop()
	shell := exec.CommandContext(ctx, "bash", "-ec", "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"+strings.Join(blocks["sh"], ""))
	shell.Dir, shell.WaitDelay = t.TempDir(), time.Second
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) }
	shell.Env = []string{
		"PATH=" + filepath.Dir(Binary) + ":" + os.Getenv("PATH"),
		"TIDELINE_LISTEN=" + address, "TIDELINE_URL=" + address, "PGPORT=" + postgresPort, "GORACE=atexit_sleep_ms=0",
	}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NotEmpty(t, blocks["text"])
	for _, want := range blocks["text"] {
		require.Contains(t, strings.ReplaceAll(string(output), "\r\n", "\n"), want)
	}
}

// Recipes returns the sections of a page by their titles, each after the page's introduction.
func Recipes(t *testing.T, path string) map[string]string {
	t.Helper()
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	sections, recipes := strings.Split(string(page), "\n## "), map[string]string{}
	for _, section := range sections[1:] {
		title, text, _ := strings.Cut(section, "\n")
		recipes[title] = sections[0] + text
	}
	require.NotEmpty(t, recipes)
	return recipes
}
