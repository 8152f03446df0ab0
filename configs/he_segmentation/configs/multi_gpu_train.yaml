# Goes after train.yaml, under torchrun.
trainer#share_steps: true
