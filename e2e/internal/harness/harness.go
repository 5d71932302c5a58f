// Package harness drives the tideline binary as a user does, through its commands
// and routes, for the tests of the whole product.
package harness

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Binary is the path of the program under test, once Main has built it.
var Binary string

// Main builds the program, runs a package's tests and returns their exit status.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "tideline-e2e-")
	if err == nil {
		defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder
		Binary = filepath.Join(dir, "tideline")
		err = Build(".", Binary, "github.com/tideline-data/tideline/services/tideline")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "build tideline:", err)
		return 1
	}
	return m.Run()
}

// Build compiles the program in a folder, or the named package or file within that folder's module.
func Build(dir, binary string, what ...string) error {
	build := exec.Command("go", slices.Concat([]string{"build", "-ldflags=-s -w", "-o", binary}, buildFlags, what)...)
	build.Dir, build.Stderr = dir, os.Stderr
	return build.Run()
}

// Files is a project: file contents by path. Its tideline.yaml has no name,
// since each Server gives it one of its own.
type Files map[string]string

// Server is one tideline up.
type Server struct {
	T       testing.TB
	Name    string
	Project string
	Data    string
	Address string
	// Flags are added to tideline up, and Env to its environment.
	Flags, Env []string
	// Args, if set, replaces the whole command line.
	Args []string
	// Binary, if set, is the program that serves and takes commands in place of the one under test.
	Binary string

	process *exec.Cmd
	exited  chan struct{}
	log     string
}

// New writes a project and prepares a server for it, on the embedded stores or,
// under the build tag stack, on the real ones.
func New(t testing.TB, files Files) *Server {
	t.Helper()
	root := t.TempDir()
	s := &Server{
		T: t, Name: "test_" + strings.ToLower(rand.Text()[:10]), Address: FreeAddress(t), Env: storeEnv(t),
		Project: filepath.Join(root, "project"), Data: filepath.Join(root, "data"), log: filepath.Join(root, "server.log"),
	}
	s.Write(files)
	t.Cleanup(s.finish)
	return s
}

// Up is New and Start.
func Up(t testing.TB, files Files) *Server {
	t.Helper()
	s := New(t, files)
	s.Start()
	return s
}

// Another prepares a second process for the same project and real stores.
func (s *Server) Another(flags ...string) *Server {
	root := s.T.TempDir()
	other := &Server{
		T: s.T, Name: s.Name, Project: s.Project, Address: FreeAddress(s.T), Env: s.Env, Flags: flags,
		Data: filepath.Join(root, "data"), log: filepath.Join(root, "server.log"),
	}
	s.T.Cleanup(other.finish)
	return other
}

// givenAddresses keeps two tests from getting one address before either listens on it.
var givenAddresses sync.Map

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, socket.Close())
	if _, given := givenAddresses.LoadOrStore(socket.Addr().String(), true); given {
		return FreeAddress(t)
	}
	return socket.Addr().String()
}

// Write adds files to the project, or replaces them.
func (s *Server) Write(files Files) {
	for name, text := range files {
		if name == "tideline.yaml" {
			text = "name: " + s.Name + "\n" + text
		}
		path := filepath.Join(s.Project, name)
		require.NoError(s.T, os.MkdirAll(filepath.Dir(path), 0o750))
		require.NoError(s.T, os.WriteFile(path, []byte(text), 0o600))
	}
}

// URL is where the server listens.
func (s *Server) URL() string { return "http://" + s.Address }

// UpArgs are the arguments with which the server is started.
func (s *Server) UpArgs() []string {
	if s.Args != nil {
		return s.Args
	}
	return append([]string{"up", "--project", s.Project, "--data", s.Data, "--listen", s.Address}, s.Flags...)
}

// Launch starts the process without waiting for it to be ready.
func (s *Server) Launch() {
	log, err := os.OpenFile(s.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(s.T, err)
	process, exited := command(cmp.Or(s.Binary, Binary), s.Env, s.UpArgs()...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	require.NoError(s.T, errors.Join(process.Start(), log.Close()))
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // Stop reads the status from ProcessState
		close(exited)
	}()
}

// Start starts the process and waits until it is ready.
func (s *Server) Start() {
	s.T.Helper()
	s.Launch()
	s.Await("the server to be ready", func() bool {
		require.False(s.T, s.Exited(), "the server exited")
		return s.Ready()
	})
}

// Ready reports whether the server says that it is ready.
func (s *Server) Ready() bool {
	status, _, err := s.Request(http.MethodGet, "/readyz", nil, "")
	return err == nil && status == http.StatusOK
}

// Await asks until done says yes, and fails the test after some minutes.
func (s *Server) Await(what string, done func() bool) {
	s.T.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(30 * time.Millisecond) {
		require.True(s.T, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// Pid is the id of the running process.
func (s *Server) Pid() int { return s.process.Process.Pid }

// Exited reports whether the process has ended.
func (s *Server) Exited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// Signal sends the process a signal.
func (s *Server) Signal(signal os.Signal) { require.NoError(s.T, s.process.Process.Signal(signal)) }

// Stop ends the process with SIGTERM, and requires a clean exit.
func (s *Server) Stop() {
	s.T.Helper()
	s.Signal(syscall.SIGTERM)
	s.AwaitCleanExit()
}

// AwaitCleanExit requires the process to end with status 0.
func (s *Server) AwaitCleanExit() {
	s.T.Helper()
	s.Await("the server to exit", s.Exited)
	require.Zero(s.T, s.process.ProcessState.ExitCode(), s.Log())
	s.process = nil
}

// Kill ends the process with SIGKILL, if it runs.
func (s *Server) Kill() {
	if s.process == nil {
		return
	}
	if err := s.process.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		require.NoError(s.T, err)
	}
	<-s.exited
	s.process = nil
}

// Log returns what the server has printed.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.log)
	if !errors.Is(err, os.ErrNotExist) {
		require.NoError(s.T, err)
	}
	return string(text)
}

func (s *Server) finish() {
	s.Kill()
	log := s.Log()
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic:") {
		s.T.Error("the server had a race or a panic")
	}
	if s.T.Failed() {
		s.T.Logf("the server's log ends:\n%s", log[max(0, len(log)-6000):])
	}
}

func command(binary string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	own := func(variable string) bool { return strings.HasPrefix(variable, "TIDELINE_") }
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), own), []string{"GORACE=atexit_sleep_ms=0"}, env)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Command runs the program to its end.
func Command(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	return run(t, command(Binary, env, args...))
}

func run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(t, cmd.Start())
	overdue := time.AfterFunc(5*time.Minute, func() { _ = cmd.Process.Kill() }) // it then has status -1
	defer overdue.Stop()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		require.NoError(t, err)
	}
	return Result{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}
