"""Programs that tests run."""

import os
import shutil
import subprocess

import pytest


def require_program(name):
    if not (path := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def dicom_errors(path):
    report = subprocess.run([require_program("dciodvfy"), path], capture_output=True, text=True, errors="replace")
    return {line for line in report.stderr.splitlines() if line.startswith("Error")}
