"""Plan and train nnU-Net 2D on data set 1 for so many minutes. It runs in the peer's own Python."""

import os
import sys
from time import perf_counter

import torch
from nnunetv2.experiment_planning.plan_and_preprocess_api import extract_fingerprints, plan_experiments, preprocess
from nnunetv2.run.run_training import get_trainer_from_args

if __name__ == "__main__":
    extract_fingerprints([1], num_processes=1, check_dataset_integrity=True)
    preprocess([1], plan_experiments([1]), configurations=["2d"], num_processes=[1])
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if device.type == "cpu":  # Workers for augmentation would only take the network's cores.
        os.environ["nnUNet_n_proc_DA"] = "0"  # noqa: SIM112
    trainer = get_trainer_from_args("1", "2d", "all", device=device)
    trainer.on_train_start()
    trainer.network.train()
    began, steps = perf_counter(), 0
    # Its own decay of the learning rate, spread over the time that it has.
    while (share := (perf_counter() - began) / 60 / float(sys.argv[1])) < 1:
        trainer.lr_scheduler.step(share * trainer.num_epochs)
        trainer.train_step(next(trainer.dataloader_train))
        steps += 1
    trainer.on_train_end()
    plan = trainer.configuration_manager
    print(f"nnU-Net took {steps} steps of {plan.batch_size} patches of {plan.patch_size}", file=sys.stderr)
