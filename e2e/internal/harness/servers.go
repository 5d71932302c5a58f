package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Stack is a set of real servers in a folder and on ports of their own, which a test may break or set up as it likes.
type Stack struct {
	Dir string
	// Env is the environment of the scripts in infra/stack.
	Env []string

	t     testing.TB
	ports map[string]string
}

// NewStack starts nothing yet. What the test starts is killed at its end. The test's package must lie in a folder of e2e.
func NewStack(t testing.TB) *Stack {
	s := &Stack{t: t, Dir: t.TempDir(), ports: map[string]string{}}
	s.Env = append(os.Environ(), "STACK_DIR="+s.Dir, "STACK_TIMEOUT=400", "STACK_NODES=1")
	for _, name := range strings.Fields("KAFKA KAFKA_CONTROLLER NAMENODE NAMENODE_HTTP DATANODE DATANODE_IPC DATANODE_HTTP CLICKHOUSE CLICKHOUSE_HTTP REDIS S3 KDC") {
		_, s.ports[name], _ = strings.Cut(SteadyAddress(t), ":")
		s.Env = append(s.Env, "STACK_"+name+"_PORT="+s.ports[name])
	}
	t.Logf("if this run is interrupted, stop its servers with STACK_DIR=%s infra/stack/down", s.Dir)
	t.Cleanup(func() { s.Run("down", "--kill") })
	return s
}

// NewCluster is NewStack with three Kafka brokers and three DataNodes. Run("down", "--kill", "hdfs/datanode2")
// kills one of them, and Run("up", "hdfs") brings it back.
func NewCluster(t testing.TB) *Stack {
	s := NewStack(t)
	s.Env = append(s.Env, "STACK_NODES=3")
	return s
}

// Address is that of a port in infra/stack/settings.env, named without STACK_ and _PORT.
func (s *Stack) Address(name string) string { return "127.0.0.1:" + s.ports[name] }

// Run runs the script up or down.
func (s *Stack) Run(script string, args ...string) {
	s.t.Helper()
	cmd := exec.Command(filepath.Join("../../infra/stack", script), args...)
	cmd.Env = s.Env
	output, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
}

// Freeze stops a process of the stack, such as kafka/broker2, until thaw is called.
func (s *Stack) Freeze(process string) (thaw func()) {
	pid, err := strconv.Atoi(strings.TrimSpace(s.Read(process + ".pid")))
	require.NoError(s.t, err)
	require.NoError(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	return func() { require.NoError(s.t, syscall.Kill(pid, syscall.SIGCONT)) }
}

// Write makes a file in the stack's folder, and returns its path.
func (s *Stack) Write(name, text string) string {
	path := filepath.Join(s.Dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Read returns a file of the stack's folder.
func (s *Stack) Read(name string) string {
	text, err := os.ReadFile(filepath.Join(s.Dir, name))
	require.NoError(s.t, err)
	return string(text)
}

// Getenv returns one of the variables that point Tideline at the servers.
func (s *Stack) Getenv(name string) string {
	for _, word := range strings.Fields(s.Read("env")) {
		if value, found := strings.CutPrefix(word, name+"="); found {
			return value
		}
	}
	return ""
}

// steadyPorts are below those that Linux gives to clients. They come in runs of 100, each followed by
// 200 that are left for the second and third node of a stack.
var steadyPorts = func() chan int {
	all := make(chan int, 2000)
	for _, n := range rand.Perm(cap(all)) {
		all <- 26000 + n/100*300 + n%100
	}
	close(all)
	return all
}()

// SteadyAddress returns a loopback address that is free, and stays so while its server is down.
func SteadyAddress(t testing.TB) string {
	for port := range steadyPorts {
		if socket, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			require.NoError(t, socket.Close())
			return socket.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}
