"""Time one workload beside its peer, each in a fresh process on the same data."""

import json
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
BUDGET_SECONDS = 1.0


@dataclass(frozen=True)
class Workload:
    """`data()` gives named frames and matrices; `ours` and the peer turn them into the same numbers.

    The peer is R code (`r`) or a Python function (`peer`), which may have `peer_data` of its own.
    `target` is the least ratio of its time to ours. With `tolerance=None` the two do different jobs,
    and their answers are not compared. `before` and `r_before` make the `fit` whose method is timed:
    afresh for each run, so that nothing one run computed serves the next, and outside the timing.
    """

    name: str
    data: Callable[[], dict]
    ours: Callable
    r: str | None = None
    peer: Callable | None = None
    peer_data: Callable[[], dict] | None = None
    peer_name: str = "R"
    target: float = 2
    tolerance: float | None = 1e-6
    most_megabytes: float | None = None  # the whole process's peak
    most_copies: float | None = None  # memory beyond the data, in multiples of the data
    r_packages: tuple[str, ...] = ()
    before: Callable | None = None
    r_before: str = "NULL"


def megabytes(field="VmHWM"):
    """The resident memory of this process: its peak, or with "VmRSS" its present size."""
    status = Path("/proc/self/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def time_here(function, data, before=None):
    """The median of as many runs as fit the budget, after one that loads libraries if there is time."""
    warnings.simplefilter("ignore")
    resident, times, deadline = megabytes("VmRSS"), [], np.inf
    while not times or (time.perf_counter() < deadline and times[0] < 20 and len(times) < 500):
        made = {} if before is None else {"fit": before(**data)}
        start = time.perf_counter()
        answer = function(**made, **data)
        times.append(time.perf_counter() - start)
        deadline = min(deadline, time.perf_counter() + BUDGET_SECONDS)
    return {
        "seconds": float(np.median(times[1:] or times)),
        "first": times[0],
        "answer": np.asarray([] if answer is None else answer, dtype=float).ravel().tolist(),
        "peak": megabytes(),
        "added": megabytes() - resident,
    }


def time_python(name, side, data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.pickle"
        with path.open("wb") as file:
            pickle.dump(data, file, protocol=5)
        command = [sys.executable, HERE / "run.py", "--child", name, side, path]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def _for_r(values, file):
    """Write numbers as raw doubles, so that R sees exactly the same ones, and describe them."""
    if isinstance(values, pd.DataFrame):
        return {"columns": {name: _for_r(column, file) for name, column in values.items()}}
    if isinstance(values, pd.Series) and not pd.api.types.is_numeric_dtype(values):
        factor = values.astype("category").cat
        return _for_r(factor.codes.where(factor.codes >= 0) + 1, file) | {
            "levels": list(map(str, factor.categories))
        }
    values = np.asarray(values, dtype="<f8")
    file.write(values.tobytes(order="F"))
    return {"shape": list(values.shape) or [1]}


def time_r(workload, data, rscript):
    with tempfile.TemporaryDirectory() as folder:
        with (Path(folder) / "data.bin").open("wb") as file:
            layout = {name: _for_r(values, file) for name, values in data.items()}
        job = {"data": layout, "before": workload.r_before, "code": workload.r}
        job |= {"packages": workload.r_packages, "budget": BUDGET_SECONDS}
        (Path(folder) / "job.json").write_text(json.dumps(job))
        done = subprocess.run([rscript, HERE / "time.R", folder], check=True, stdout=subprocess.PIPE)
        return json.loads(done.stdout.splitlines()[-1])


def size_in_megabytes(data):
    sizes = (
        x.memory_usage().sum() if isinstance(x, pd.DataFrame) else np.asarray(x).nbytes for x in data.values()
    )
    return sum(sizes) / 2**20


def measure(workload, rscript):
    """One row of the report, with the list of targets missed."""
    data = workload.data()
    ours, peer, missed = time_python(workload.name, "ours", data), None, []
    peer_data = data if workload.peer_data is None else workload.peer_data()
    if workload.r is not None:
        peer = time_r(workload, peer_data, rscript)
    elif workload.peer is not None:
        peer = time_python(workload.name, "peer", peer_data)
    row = {
        "workload": workload.name,
        "ours": ours["seconds"],
        "first call": ours["first"],
        "peak MB": ours["peak"],
    }
    if peer is not None:
        row |= {"peer": workload.peer_name, "its time": peer["seconds"], "target": workload.target}
        row["ratio"] = peer["seconds"] / ours["seconds"]
        missed += ["speed"] * (row["ratio"] < workload.target)
    if peer is not None and workload.tolerance is not None:
        got, want = (np.array(side["answer"], dtype=float, ndmin=1) for side in (ours, peer))
        same_shape = got.shape == want.shape and len(got) > 0 and (np.isnan(got) == np.isnan(want)).all()
        row["difference"] = np.nanmax(np.abs(got - want) / (1 + np.abs(want))) if same_shape else np.inf
        missed += ["answer"] * (not row["difference"] <= workload.tolerance)
    if workload.most_copies is not None:
        row["copies"] = ours["added"] / size_in_megabytes(data)
        missed += ["memory"] * bool(row["copies"] > workload.most_copies)
    missed += ["memory"] * (ours["peak"] > (workload.most_megabytes or np.inf))
    return row | {"missed": ", ".join(missed)}
