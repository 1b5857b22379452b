"""Training time, from arrays in memory to a model, with compiled kernels."""

import argparse
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import engines
import numpy as np
from llvmlite.binding import get_host_cpu_features
from measuring import in_fresh_process, median_seconds, print_header, print_row, timed
from workloads import BINARY, REGRESSION, WORKLOADS, Split, normal, tall

import boostjit as bj

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt"}
MAIN_ENGINES = {
    "boostjit": engines.boostjit,
    "LightGBM": engines.lightgbm,
    "XGBoost": engines.xgboost,
}
OTHER_ENGINES = {
    "LightGBM, quantized": engines.lightgbm_quantized,
    "scikit-learn": engines.scikit_learn,
    "CatBoost": engines.catboost,
}


def _time_and_loss(engine: Any, params: dict[str, Any], data: Split) -> tuple[float, float] | None:
    """Return the seconds and the held-out loss, after a short warm-up fit."""
    if engine(params | {"learning_rate": 1.0}, data.X[:20_000], data.y[:20_000], 2) is None:
        return None
    seconds, predict = timed(engine, params, data.X, data.y)
    return seconds, engines.held_out_loss(params["objective"], predict(data.X_test), data.y_test)


def _speed_up_when_warm(baseline: Any, params: dict[str, Any], data: Split, repeats: int) -> float:
    engines.boostjit(params, data.X, data.y)  # another instruction set has its own kernels
    return statistics.median(
        _time_and_loss(baseline, params, data)[0]
        / _time_and_loss(engines.boostjit, params, data)[0]
        for _ in range(repeats)
    )


def _chosen_workloads(options: argparse.Namespace) -> dict[str, Any]:
    return {name: WORKLOADS[name] for name in options.workloads or WORKLOADS}


def training(options: argparse.Namespace) -> None:
    can_restrict = get_host_cpu_features().get("avx512f") and not options.quick
    columns = ["Workload", *(f"{name}, s" for name in MAIN_ENGINES), "Speed-up"]
    columns += ["With AVX2 only"] if can_restrict else []
    print_header("Training", [*columns, "Loss ÷ LightGBM's"])
    medians, speed_ups = {}, []
    for name, (make, params) in _chosen_workloads(options).items():
        data = make()
        repeats = options.repeats * (5 if name == "small" else 1)
        runs = [
            [_time_and_loss(engine, params, data) for engine in MAIN_ENGINES.values()]
            for _ in range(repeats)
        ]
        medians[name] = [
            column[0] and statistics.median(run[0] for run in column)
            for column in zip(*runs, strict=True)
        ]
        ratios = [statistics.median(min(p[0] for p in rest if p) / ours[0] for ours, *rest in runs)]
        if can_restrict:
            baseline = list(MAIN_ENGINES.values())[
                medians[name].index(min(filter(None, medians[name][1:])))
            ]
            ratios += [
                in_fresh_process(_speed_up_when_warm, baseline, params, data, repeats, **AVX2)
            ]
        speed_ups.append(ratios)
        print_row(name, *medians[name], *ratios, f"{runs[0][0][1] / runs[0][1][1]:.4f}")
    means = map(statistics.geometric_mean, zip(*speed_ups, strict=True))
    print_row("geometric mean", *[""] * len(MAIN_ENGINES), *means, "")
    if options.chart:
        _draw_chart(medians, options.chart)


def _draw_chart(seconds: dict[str, list[Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 5.2), layout="constrained")
    ax = figure.subplots()
    for k, (engine, colour) in enumerate(
        zip(MAIN_ENGINES, ["#d95f02", "#56708a", "#b3bec9"], strict=True)
    ):
        rows = [(at, times) for at, times in enumerate(seconds.values()) if times[k]]
        places, widths = zip(*((at + 0.28 * (k - 1), t[k] / t[0]) for at, t in rows), strict=True)
        bars = ax.barh(places, widths, 0.27, color=colour, label=engine)
        ax.bar_label(bars, [f"{times[k]:.3g} s" for _, times in rows], padding=3, fontsize=8)
    ax.set_yticks(range(len(seconds)), list(seconds))
    ax.set(xlabel="training time as a multiple of boostjit's (shorter is faster)", xmargin=0.1)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def others(options: argparse.Namespace) -> None:
    print_header(
        "Other libraries: time ÷ boostjit's (loss ÷ boostjit's)", ["Workload", *OTHER_ENGINES]
    )
    for name, (make, params) in _chosen_workloads(options).items():
        data = make()
        ours, *runs = (
            _time_and_loss(engine, params, data)
            for engine in (engines.boostjit, *OTHER_ENGINES.values())
        )
        print_row(
            name, *(run and f"{run[0] / ours[0]:.1f} ({run[1] / ours[1]:.3f})" for run in runs)
        )


def tiny(options: argparse.Namespace) -> None:
    print_header("The included datasets", ["Data", "boostjit, ms", "LightGBM, ms", "Speed-up"])
    for name, params in ("tips", REGRESSION), ("breast_cancer", BINARY):
        X, _, y, _ = bj.datasets.split(*getattr(bj.datasets, f"load_{name}")())
        jobs = {
            engine: partial(MAIN_ENGINES[engine], params, X, y)
            for engine in ("boostjit", "LightGBM")
        }
        ours, theirs = median_seconds(jobs, 15 * options.repeats).values()
        print_row(name, 1000 * ours, 1000 * theirs, theirs / ours)


def bundling(options: argparse.Namespace) -> None:
    print_header(
        "Bundling on one-hot", ["Stored columns", "Bundled, s", "Unbundled, s", "Speed-up"]
    )
    data = WORKLOADS["one-hot"][0]()
    jobs = {
        str(on): partial(engines.boostjit, BINARY | {"enable_bundle": on}, data.X, data.y)
        for on in (True, False)
    }
    on, off = median_seconds(jobs, options.repeats).values()
    print_row(f"{len(bj.Dataset(data.X).bundles)} of {data.X.shape[1]}", on, off, off / on)


@bj.loss(link="logit")
def log_loss(y, raw):
    return bj.math.softplus(raw) - y * raw


@bj.loss(link="logit")
def focal(y, raw, gamma=2.0):
    p = bj.math.sigmoid(raw if y else -raw)
    return -((1 - p) ** gamma) * np.log(p)


def focal_by_hand(raw: np.ndarray, data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the focal loss's gradient and hessian at gamma = 2, in LightGBM's style."""
    sign = 2 * data.get_label() - 1
    p = 1 / (1 + np.exp(-sign * raw))
    q, entropy = 1 - p, p * np.log(p)
    return sign * q * q * (2 * entropy - q), q * q * (2 * entropy * (q - 2 * p) + 5 * p * q)


def losses(options: argparse.Namespace) -> None:
    from numba.core import event

    print_header("Custom losses", ["What", "Figure"])
    small = normal(2000, 20)
    engines.boostjit({"objective": log_loss}, small.X, small.y)
    print_row(
        "A new loss's first fit on 2,000 rows, s",
        timed(engines.boostjit, {"objective": focal}, small.X, small.y, 1)[0],
    )
    engines.boostjit({"objective": focal}, small.X, small.y, 5)
    with event.install_recorder("numba:compile") as compiles:
        for gamma in np.linspace(0.5, 3, 20):
            engines.boostjit({"objective": focal.with_params(gamma=gamma)}, small.X, small.y, 5)
    print_row("Further compilations in a sweep of 20 values", len(compiles.buffer) // 2)

    data = tall()
    jobs = {
        "built-in": partial(engines.boostjit, BINARY),
        "own": partial(engines.boostjit, {"objective": log_loss}),
        "focal": partial(engines.boostjit, {"objective": focal}),
        "baseline": partial(engines.lightgbm, {"objective": focal_by_hand}),
    }
    seconds = median_seconds(
        {k: partial(job, data.X, data.y) for k, job in jobs.items()}, options.repeats
    )
    print_row(
        "`@bj.loss` log loss on tall: time ÷ the built-in's", seconds["own"] / seconds["built-in"]
    )
    print_row(
        "Focal loss on tall: speed-up over LightGBM with NumPy",
        seconds["baseline"] / seconds["focal"],
    )
