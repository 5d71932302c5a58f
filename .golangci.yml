version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, unconvert, usestdlibvars]
  settings:
    errcheck:
      # Progress and reports go to a terminal or to memory.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        speed:
          files: ["**/speed/**", "!$test"]
          deny:
            - pkg: github.com/tideline-data/tideline/batchlayer
              desc: the layers share code through internal/, never through each other
        batch:
          files: ["**/batchlayer/**", "!$test"]
          deny:
            - pkg: github.com/tideline-data/tideline/speed
              desc: the layers share code through internal/, never through each other
        base:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/tideline-data/tideline/internal/data, desc: &arrows "imports go from format to storage, exec, sql, data and base; pass in an interface"}
            - {pkg: github.com/tideline-data/tideline/internal/sql, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/exec, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/storage, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/format, desc: *arrows}
        data:
          files: ["**/internal/data/**", "!$test"]
          deny:
            - {pkg: github.com/tideline-data/tideline/internal/sql, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/exec, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/storage, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/format, desc: *arrows}
        sql:
          files: ["**/internal/sql/**", "!$test"]
          deny:
            - {pkg: github.com/tideline-data/tideline/internal/exec, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/storage, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/format, desc: *arrows}
        exec:
          files: ["**/internal/exec/**", "!$test"]
          deny:
            - {pkg: github.com/tideline-data/tideline/internal/storage, desc: *arrows}
            - {pkg: github.com/tideline-data/tideline/internal/format, desc: *arrows}
        storage:
          files: ["**/internal/storage/**", "!$test"]
          deny:
            - {pkg: github.com/tideline-data/tideline/internal/format, desc: *arrows}
        shared:
          files: ["**/internal/{base,data,sql,exec,storage,format}/**", "!$test", "!**/testenv/**"]
          deny:
            - {pkg: github.com/tideline-data/tideline/models, desc: &shared "what the layers share knows none of them; pass in an interface"}
            - {pkg: github.com/tideline-data/tideline/infra, desc: *shared}
            - {pkg: github.com/tideline-data/tideline/ingest, desc: *shared}
            - {pkg: github.com/tideline-data/tideline/dim, desc: *shared}
            - {pkg: github.com/tideline-data/tideline/speed, desc: *shared}
            - {pkg: github.com/tideline-data/tideline/batchlayer, desc: *shared}
            - {pkg: github.com/tideline-data/tideline/serving, desc: *shared}
            - {pkg: github.com/tideline-data/tideline/services, desc: *shared}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
