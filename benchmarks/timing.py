"""The clocks that the benchmarks share."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from time import perf_counter, sleep
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def milliseconds(work):
    began = perf_counter()
    work()
    return 1000 * (perf_counter() - began)


def cost_of(*command, env=None):
    """Return a program's time and peak memory. The kernel's own peak would count this process's, which it inherits."""
    with tempfile.TemporaryFile() as output:
        began, peak = perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, env=env)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            sleep(0.01)
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read().decode(errors='replace')[-2000:]}")
    return Cost(perf_counter() - began, peak / 1e6)


def command_cost(*arguments):
    return cost_of(sys.executable, "-m", "tumorlabel", *arguments)


def bundle_cost(bundle, config, *arguments):
    options = ["--config_file", bundle.root / "configs" / f"{config}.yaml", "--bundle_root", bundle.root]
    return cost_of(sys.executable, "-m", "monai.bundle", "run", *options, *arguments)
