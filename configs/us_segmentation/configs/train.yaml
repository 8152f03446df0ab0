bundle_root: .
cases: null
workspace: null
from_scratch: false

trainer:
  _target_: tumorlabel.training.trainer.Trainer
  bundle_root: "@bundle_root"
  start_from: us_deepgrow
  lesson:
    _target_: tumorlabel.training.proposal_lesson.ProposalLesson
    size: 160
  fine_tuning:
    _target_: tumorlabel.training.loop.Schedule
    epochs: 10
    steps_per_epoch: 40
    batch_size: 16
    learning_rate: 0.0005
  from_scratch:
    _target_: tumorlabel.training.loop.Schedule
    epochs: 15
    steps_per_epoch: 300
    batch_size: 16
    learning_rate: 0.001

run:
  - _target_: tumorlabel.cli.bundle_runs.train
    trainer: "@trainer"
    cases: "@cases"
    workspace: "@workspace"
    from_scratch: "@from_scratch"
