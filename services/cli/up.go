package cli

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline-data/tideline/internal/base/cpuprofile"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/services/internal/server"
)

var _ = register(newUp)

type upFlags struct {
	server.Config
	memory    memoryFlags
	logFormat string
	profile   string
	storeWait time.Duration
}

func newUp() *cobra.Command {
	var up upFlags
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run ingest, speed, batch and serving, or some of them",
		Long:  "Run a project. Each of the four stores is embedded, under --data, unless its address is given.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := up.config(cmd)
			if err != nil {
				return err
			}
			endProfile, err := cpuprofile.Start(up.profile)
			if err != nil {
				return err
			}
			s, err := openWithRetries(cmd.Context(), config, up.storeWait)
			if err != nil {
				return errors.Join(err, endProfile())
			}
			err = s.Run(cmd.Context(), func(url string) {
				config.Logger.Info("listening", "url", url, "project", s.Env.Project.Name, "roles", config.Roles)
			})
			return errors.Join(err, s.Close(), endProfile())
		},
	}
	listenFlags(cmd, &up.Listener)
	storeFlags(cmd, &up.Config)
	flags := cmd.Flags()
	flags.StringSliceVar(&up.Roles, "role", server.Roles, "the background work to take a share of")
	flags.StringVar(&up.SchemaRegistry, "schema-registry", "", "the schema registry of Avro topics, as http[s]://[USER:PASSWORD@]HOST:PORT")
	flags.DurationVar(&up.storeWait, "wait-for-stores", 0, "how long to keep trying at start while a store cannot be reached")
	flags.Uint8Var(&up.Standbys, "standbys", 0, "how many other speed workers keep each task's state warm, to take it over at once")
	flags.BoolVar(&up.Rollback, "rollback", false, "deploy the project even if a later version has replaced it on these stores")
	flags.StringVar(&up.Listener.CertFile, "tls-cert", "", "a PEM certificate, to take only TLS connections")
	flags.StringVar(&up.Listener.KeyFile, "tls-key", "", "the certificate's PEM key")
	up.memory.add(flags)
	flags.StringVar((*string)(&up.BatchEngine), "batch-engine", "local", "where batch runs unless told otherwise: local or hadoop")
	flags.StringVar(&up.Hadoop.Mapred, "mapred", "mapred", "Hadoop's mapred command, for the Hadoop engine")
	flags.IntVar(&up.Hadoop.Containers, "hadoop-containers", 8, "the most tasks in a Hadoop job, each with --batch-memory")
	flags.StringVar(&up.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&up.profile, "cpu-profile", "", "a file for a Go CPU profile, which is written when the process stops")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func openWithRetries(ctx context.Context, config server.Config, timeout time.Duration) (*server.Server, error) {
	for deadline := time.Now().Add(timeout); ; {
		s, err := server.Open(ctx, config)
		if err == nil || diag.KindOf(err) != diag.Unavailable || !time.Now().Before(deadline) {
			return s, err
		}
		config.Logger.Warn("cannot start yet; trying again", "error", err)
		if !retry.Sleep(ctx, min(2*time.Second, time.Until(deadline))) {
			return nil, err
		}
	}
}

func storeFlags(cmd *cobra.Command, config *server.Config) {
	flags := cmd.Flags()
	flags.StringVar(&config.ProjectDir, "project", ".", "the project's folder")
	flags.StringVar(&config.Stores.Data, "data", "", "the folder for embedded stores and scratch files (default .tideline in the project)")
	flags.StringVar(&config.Stores.Kafka, "kafka", "", "Kafka brokers, as HOST:PORT,…")
	flags.StringVar(&config.Stores.Lake, "lake", "", "the lake, as hdfs://HOST:PORT/PATH, s3://BUCKET/PREFIX or a folder")
	flags.StringVar(&config.Stores.ClickHouse, "clickhouse", "", "ClickHouse, as clickhouse://HOST:PORT")
	flags.StringVar(&config.Stores.Redis, "redis", "", "Redis, as redis://HOST:PORT")
}

func listenFlags(cmd *cobra.Command, l *server.Listener) {
	flags := cmd.Flags()
	flags.StringVar(&l.Address, "listen", defaultAddress, "the address to serve HTTP on")
	flags.StringVar(&l.PostgresAddress, "pg-listen", "", "an address to serve PostgreSQL's protocol on, read-only, such as 127.0.0.1:5432")
	flags.StringVar(&l.Tokens.Read, "read-token", "", "the bearer token for queries")
	flags.StringVar(&l.Tokens.Ingest, "ingest-token", "", "the bearer token for sending events and snapshots")
	flags.StringVar(&l.Tokens.Admin, "admin-token", "", "the bearer token for everything")
}

func (up upFlags) config(cmd *cobra.Command) (server.Config, error) {
	config := up.Config
	for _, role := range config.Roles {
		if known := slices.Concat(server.Roles, server.IngestParts); !slices.Contains(known, role) {
			return config, diag.New(diag.Usage, "unknown role %q", role).WithHint("%s", diag.Suggest(role, known))
		}
	}
	switch up.logFormat {
	case "text":
		config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	case "json":
		config.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	default:
		return config, diag.New(diag.Usage, "--log-format is text or json, not %q", up.logFormat)
	}
	if err := up.memory.apply(&config); err != nil {
		return config, err
	}
	if up.Hadoop.Containers < 1 {
		return config, diag.New(diag.Usage, "--hadoop-containers must be at least 1")
	}
	config.Hadoop.Lake, config.Hadoop.Warehouse = config.Stores.Lake, config.Stores.ClickHouse
	slog.SetDefault(config.Logger)
	if config.Stores.Data == "" {
		config.Stores.Data = filepath.Join(config.ProjectDir, ".tideline")
	}
	return config, config.Listener.Check()
}
