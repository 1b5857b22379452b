"""Print the tables of docs/performance.md. Run it on an otherwise idle machine."""

import argparse
import platform
from importlib.metadata import version
from pathlib import Path

from predicting import prediction
from real_tables import cross_validation, frames, many_outputs, many_quantiles, peers, quantized
from resources import memory, scaling, start_up, threads
from training import bundling, losses, others, tiny, training
from workloads import WORKLOADS

ON_REAL_TABLES = (frames, peers, cross_validation, many_outputs, many_quantiles)
QUICK = (frames, peers, cross_validation, tiny)
SECTIONS = {
    section.__name__: section
    for section in (
        *ON_REAL_TABLES,
        training,
        quantized,
        tiny,
        bundling,
        losses,
        prediction,
        start_up,
        threads,
        memory,
        scaling,
        others,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="real tables, as real_sets.py describes")
    parser.add_argument("--quick", action="store_true", help="the main tables, in five minutes")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--tables", nargs="+", help="names in the folder")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--repeats", type=int, help="3, or 1 with --quick")
    parser.add_argument("--chart", type=Path, help="where to draw the training times")
    options = parser.parse_args()
    options.repeats = options.repeats or (1 if options.quick else 3)
    sections = [SECTIONS[name] for name in options.sections or SECTIONS]
    if options.quick and not options.sections:
        sections = list(QUICK) if options.folder else [training, tiny]
    if options.folder is None:
        print("Without a folder of real tables, only generated data is measured.")
        sections = [each for each in sections if each not in ON_REAL_TABLES]
    libraries = "numba", "numpy", "lightgbm", "xgboost", "scikit-learn", "catboost"
    print(f"Python {platform.python_version()},", ", ".join(f"{n} {version(n)}" for n in libraries))
    for section in sections:
        section(options)
