version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nilnil
    - nolintlint
    - rowserrcheck
    - unconvert
    - unparam
    - wastedassign
  settings:
    misspell:
      ignore-rules: [submited] # the column's name
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
