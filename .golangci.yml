version: "2"

run:
  build-tags: [realsalt]

linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      # The layers of docs/architecture.md. Each rule keeps all the earlier ones from importing the next.
      rules:
        layer-2:
          files: ["**/internal/{ability,fault,revision,prose,slicex,callformat,version,clean}/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/internal/salt
            - pkg: github.com/saltern/saltern/internal/postgres
            - pkg: github.com/saltern/saltern/internal/background
            - pkg: github.com/saltern/saltern/internal/schedule
            - pkg: github.com/saltern/saltern/internal/index
            - pkg: github.com/saltern/saltern/internal/seal
        layer-3:
          files: ["**/internal/{ability,fault,revision,prose,slicex,callformat,version,clean,salt,postgres,background,schedule,index,seal}/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/internal/permit
            - pkg: github.com/saltern/saltern/internal/audit
            - pkg: github.com/saltern/saltern/internal/account
            - pkg: github.com/saltern/saltern/internal/notify
            - pkg: github.com/saltern/saltern/internal/idempotency
        layer-4:
          files: ["**/internal/{ability,fault,revision,prose,slicex,callformat,version,clean,salt,postgres,background,schedule,index,seal,permit,audit,account,notify,idempotency}/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/internal/fleet
            - pkg: github.com/saltern/saltern/internal/group
            - pkg: github.com/saltern/saltern/internal/hostlist
            - pkg: github.com/saltern/saltern/internal/keys
            - pkg: github.com/saltern/saltern/internal/jobs
            - pkg: github.com/saltern/saltern/internal/patch
            - pkg: github.com/saltern/saltern/internal/advisory
        layer-5:
          files: ["**/internal/{ability,fault,revision,prose,slicex,callformat,version,clean,salt,postgres,background,schedule,index,seal,permit,audit,account,notify,idempotency,fleet,group,hostlist,keys,jobs,advisory,patch}/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/internal/poller
        layer-6:
          files: ["**/internal/{ability,fault,revision,prose,slicex,callformat,version,clean,salt,postgres,background,schedule,index,seal,permit,audit,account,notify,idempotency,fleet,group,hostlist,keys,jobs,advisory,patch,poller}/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/internal/vulnerability
            - pkg: github.com/saltern/saltern/internal/compliance
            - pkg: github.com/saltern/saltern/internal/maintenance
        layer-7:
          files: ["**/internal/{ability,fault,revision,prose,slicex,callformat,version,clean,salt,postgres,background,schedule,index,seal,permit,audit,account,notify,idempotency,fleet,group,hostlist,keys,jobs,advisory,patch,poller,vulnerability,compliance,maintenance}/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/internal/changecheck
            - pkg: github.com/saltern/saltern/internal/rollout
            - pkg: github.com/saltern/saltern/internal/recurring
        layer-8:
          files: ["**/internal/{ability,fault,revision,prose,slicex,callformat,version,clean,salt,postgres,background,schedule,index,seal,permit,audit,account,notify,idempotency,fleet,group,hostlist,keys,jobs,advisory,patch,poller,vulnerability,compliance,maintenance,changecheck,rollout,recurring}/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/internal/report
            - pkg: github.com/saltern/saltern/internal/alarm
            - pkg: github.com/saltern/saltern/internal/calendar
            - pkg: github.com/saltern/saltern/internal/search
            - pkg: github.com/saltern/saltern/internal/metrics
            - pkg: github.com/saltern/saltern/internal/backup
            - pkg: github.com/saltern/saltern/internal/doctor
        layer-9:
          files: ["**/internal/{ability,fault,revision,prose,slicex,callformat,version,clean,salt,postgres,background,schedule,index,seal,permit,audit,account,notify,idempotency,fleet,group,hostlist,keys,jobs,advisory,patch,poller,vulnerability,compliance,maintenance,changecheck,rollout,recurring,report,alarm,calendar,search,metrics,backup,doctor}/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/internal/app
            - pkg: github.com/saltern/saltern/internal/demo
            - pkg: github.com/saltern/saltern/internal/saltsim
        services:
          files: ["**/internal/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/web
            - pkg: github.com/saltern/saltern/templ
        templates:
          files: ["**/templ/**", "!$test"]
          deny:
            - pkg: github.com/saltern/saltern/web
            - pkg: github.com/saltern/saltern/internal/app
            - pkg: github.com/jackc/pgx
    misspell:
      # Prose is British; the standard library's names are American.
      mode: restricted
  exclusions:
    generated: lax
    rules:
      # Test helpers take t first, and a test's name says what it does.
      - path: _test\.go
        linters: [revive]

formatters:
  enable: [gofmt]
