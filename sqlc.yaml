version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: internal/schedule
    gen:
      go: &go
        out: internal/schedule/store
        package: store
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        omit_sqlc_version: true
  - engine: postgresql
    schema: migrations
    queries: internal/audit
    gen: {go: {<<: *go, out: internal/audit/store}}
  - engine: postgresql
    schema: migrations
    queries: internal/account
    gen: {go: {<<: *go, out: internal/account/store}}
  - engine: postgresql
    schema: migrations
    queries: internal/fleet
    gen: {go: {<<: *go, out: internal/fleet/store}}
  - engine: postgresql
    schema: migrations
    queries: internal/jobs
    gen: {go: {<<: *go, out: internal/jobs/store}}
  - engine: postgresql
    schema: migrations
    queries: internal/patch
    gen:
      go:
        <<: *go
        out: internal/patch/store
        overrides:
          - {column: scans.source, go_type: github.com/saltern/saltern/internal/clean.Source}
          - {column: scan_sources.source, go_type: github.com/saltern/saltern/internal/clean.Source}
  - engine: postgresql
    schema: migrations
    queries: internal/rollout
    gen:
      go:
        <<: *go
        out: internal/rollout/store
        overrides:
          - {column: rollout_minions.contract, go_type: github.com/saltern/saltern/internal/ability.Set}
          - {column: scans.contract, go_type: github.com/saltern/saltern/internal/ability.Set}
          - {column: upgrades.scheme, go_type: github.com/saltern/saltern/internal/version.Scheme}
overrides:
  go:
    overrides:
      - {db_type: timestamptz, go_type: time.Time}
      - {db_type: timestamptz, nullable: true, go_type: {type: Time, import: time, pointer: true}}
      - {db_type: pg_catalog.interval, go_type: time.Duration}
      - {db_type: uuid, go_type: github.com/google/uuid.UUID}
      - {db_type: uuid, nullable: true, go_type: {type: UUID, import: github.com/google/uuid, pointer: true}}
