"""Time and peak memory of each job on a whole folder, through each interface, at the usual size and ten times it."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import psutil
from timing import Cost, bundle_cost, command_cost, milliseconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.bundles import quick_bundle
from support.phantoms import labelled_folder
from support.server import Server
from tumorlabel.cli.options import print_table

DISTINCT = 50
"""Phantoms are slow to make, so further cases are copies."""
STEPS = 10


def write_studies(folder, count):
    labelled_folder(folder, min(count, DISTINCT), size=(560, 440))
    for number in range(DISTINCT, count):
        for ending in (".png", "_mask.png"):
            shutil.copy(folder / f"case{number % DISTINCT}{ending}", folder / f"case{number}{ending}")
    return folder


def batch_over_http(studies):
    """The memory is the server's at the end."""
    with Server(studies, "tumorlabel") as server:
        spent = milliseconds(lambda: server.call("POST", "/batch/infer/propose", images="all", run_sync=True))
        status = server.get("/batch/infer")
        assert status["proposed"] == status["total"], status
        return Cost(spent / 1000, psutil.Process(server.process.pid).memory_info().rss / 1e6)


def measure(folder, count):
    studies = write_studies(folder / "studies", count)
    bundle = quick_bundle("us_deepgrow", folder, epochs=1, steps_per_epoch=STEPS, batch_size=16)
    cases = ["--cases", studies]
    return {
        "check": command_cost("check", studies),
        "export, NIfTI": command_cost("export", studies, folder / "nifti"),
        "export, nnU-Net": command_cost("export", studies, folder / "nnunet", "--format", "nnunet"),
        "propose, command": command_cost("segment", studies, "-o", folder / "proposals"),
        "propose, REST": batch_over_http(studies),
        "evaluate, command": command_cost("evaluate", bundle.name, studies, "-o", folder / "report"),
        "evaluate, bundle": bundle_cost(bundle, "evaluate", *cases, "--output", folder / "bundle-report"),
        f"train {STEPS} steps, command": command_cost("train", bundle.root, studies, "--workspace", folder / "first"),
        f"train {STEPS} steps, bundle": bundle_cost(bundle, "train", *cases, "--workspace", folder / "second"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="+", default=[100, 1000])
    costs = {}
    for count in parser.parse_args().cases:
        with tempfile.TemporaryDirectory() as name:
            for job, cost in measure(Path(name), count).items():
                costs.setdefault(job, {})[f"{count} cases"] = cost
    print_table([{"job": job, **row} for job, row in costs.items()])
    print(f"tumorlabel --help: {command_cost('--help')}")


if __name__ == "__main__":
    main()
