bundle_root: .
cases: null
fold: null
output: evaluation

run:
  - _target_: tumorlabel.cli.bundle_runs.evaluate
    bundle_root: "@bundle_root"
    cases: "@cases"
    fold: "@fold"
    output: "@output"
