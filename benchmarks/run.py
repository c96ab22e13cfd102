"""Time survformula beside its peers, and check that both give the same answers.

python benchmarks/run.py              every workload
python benchmarks/run.py cox: pem     those whose name holds one of these
"""

import argparse
import importlib
import json
import pickle
import pkgutil
import sys
from pathlib import Path

from harness import HERE, measure, time_here

COLUMNS = ["workload", "ours", "first call", "peer", "its time", "ratio", "target", "difference"]
COLUMNS += ["peak MB", "copies", "missed"]


def workloads():
    modules = (
        importlib.import_module(f"workloads.{one.name}") for one in pkgutil.iter_modules([HERE / "workloads"])
    )
    return {one.name: one for module in modules for one in getattr(module, "WORKLOADS", ())}


def cell(column, value):
    if isinstance(value, str):
        return value
    if column in ("ours", "first call", "its time"):
        return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"
    return f"{value:.0e}" if column == "difference" else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--rscript", default="Rscript", help="R, with survival, mgcv, glmnet and jsonlite")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        name, side, path = args.child
        workload = workloads()[name]
        function = getattr(workload, side)
        with Path(path).open("rb") as file:
            data = pickle.load(file)
        if workload.most_copies is not None:  # the libraries' own memory is no copy of the data
            function(**{key: frame.head(20_000) for key, frame in data.items()})
        print("\n" + json.dumps(time_here(function, data, workload.before)))
        return 0
    print("| " + " | ".join(COLUMNS) + " |\n" + "|---" * len(COLUMNS) + "|")
    missed = False
    for name, workload in workloads().items():
        if any(pattern in name for pattern in args.patterns):
            row = measure(workload, args.rscript)
            missed |= bool(row["missed"])
            print(
                "| " + " | ".join(cell(column, row.get(column, "")) for column in COLUMNS) + " |", flush=True
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
