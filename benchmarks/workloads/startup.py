"""A fresh process that imports the package, fits lung and prints the summary, beside a bare import."""

import compileall
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Workload

import survformula as sf

SCRIPT = """
import survformula as sf
print(sf.coxph("Surv(time, status) ~ age + sex + ph.ecog", sf.datasets.load("lung")).summary())
"""


@functools.cache
def installed(with_bytecode):
    """A directory with a copy of the package and no machine code. pip writes bytecode; uv does not."""
    folder = tempfile.TemporaryDirectory()
    package = Path(folder.name) / "survformula"
    shutil.copytree(Path(sf.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    if with_bytecode:
        compileall.compile_dir(package, quiet=1)
    return folder


def run(code, with_bytecode=True):
    """Run in the copy's directory, which comes first on the path, and leave no bytecode behind."""
    folder = installed(with_bytecode).name
    environment = os.environ | {"NUMBA_CACHE_DIR": folder}
    command = [sys.executable, "-B", "-c", code]
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)


def beside_the_import(name, with_bytecode, most_times_as_long):
    return Workload(
        f"startup: {name}",
        dict,
        lambda: run(SCRIPT, with_bytecode),
        peer=lambda: run("import pandas, formulaic"),
        peer_name="import pandas, formulaic",
        target=1 / most_times_as_long,
        tolerance=None,
    )


WORKLOADS = [
    beside_the_import("import, fit lung, print the summary", True, 1.5),
    beside_the_import("the same with nothing compiled, not even bytecode", False, 4),
]
