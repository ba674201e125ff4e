version: "2"

run:
  build-tags: [realsalt]

linters:
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
    - usestdlibvars
  settings:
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
