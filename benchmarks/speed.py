"""Print the tables of docs/performance.md. Run it on an otherwise idle machine."""

import argparse
import platform
from importlib.metadata import version
from pathlib import Path

from predicting import prediction
from resources import memory, scaling, start_up, threads
from training import bundling, losses, others, tiny, training
from workloads import WORKLOADS

SECTIONS = {
    section.__name__: section
    for section in (
        training,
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
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="where to draw the training times")
    options = parser.parse_args()
    libraries = "numba", "numpy", "lightgbm", "xgboost", "scikit-learn", "catboost"
    print(f"Python {platform.python_version()},", ", ".join(f"{n} {version(n)}" for n in libraries))
    for name in options.sections:
        SECTIONS[name](options)
