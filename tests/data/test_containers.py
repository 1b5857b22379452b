"""The same values give the same model and the same predictions in any container."""

import copy
import datetime
import decimal
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import boostjit as bj
from boostjit.data.table import as_table

ROWS = 1200  # enough for the paths that only long columns take
PARAMS = {"num_leaves": 8, "min_data_per_group": 10}
rng = np.random.default_rng(0)
CODES = rng.integers(0, 6, ROWS)
MISSING = rng.random(ROWS) < 0.1
Y = np.where(MISSING, 9, np.array([3, 0, 5, 1, 4, 2])[CODES]) + rng.normal(0, 0.1, ROWS)


def fit(X, y=Y, init_model=None, **options):
    return bj.train(PARAMS, bj.Dataset(X, y, **options), 4, init_model=init_model)


def items(values):
    return [None if gap else values[code] for code, gap in zip(CODES, MISSING, strict=True)]


def pandas(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(items(values), dtype=dtype)})


def polars(values, dtype=None):
    return pl.DataFrame({"x": pl.Series(items(values), dtype=dtype)})


def arrow(values, dtype=None, coded=False):
    column = items(values)
    chunks = [pa.array(part, dtype) for part in (column[:7], column[7:])]
    chunks = [chunk.dictionary_encode() if coded else chunk for chunk in chunks]
    return pa.table({"x": pa.chunked_array(chunks)})


def rows(values):
    return [[value] for value in items(values)]


def part_of(X, start, stop):
    return X.iloc[start:stop] if isinstance(X, pd.DataFrame) else X[start:stop]


INTEGERS = [-2, 0, 1, 5, 7, 100]
FLAGS = [True, False, True, False, True, False]
WORDS = ["mon", "tue", "wed", "", "épée", "a,b"]
IDENTIFIERS = [2**60 + k for k in range(6)]
DAYS = [datetime.date(2024, 3, day) for day in (1, 2, 3, 10, 20, 31)]
MOMENTS = [datetime.datetime(day.year, day.month, day.day) for day in DAYS]
ZONED = [pd.Timestamp(moment, tz="UTC").tz_convert("Asia/Tokyo") for moment in MOMENTS]
EPOCH = [moment.timestamp() for moment in ZONED]
SECONDS = [0, 1, 60, 61, 3600, 7200]
DURATIONS = [datetime.timedelta(seconds=each) for each in SECONDS]
TIMES = [(datetime.datetime.min + each).time() for each in DURATIONS]
DECIMALS = [decimal.Decimal(each) for each in INTEGERS]

# The first of each family is its plain form.
FAMILIES = {
    "numbers": {
        "floats": pandas(INTEGERS, float),
        **{
            dtype: pandas(INTEGERS, dtype)
            for dtype in ("Int8", "Int64", "Float32", "float16", "object", "int16[pyarrow]")
        },
        "sparse": pandas(INTEGERS, float).astype(pd.SparseDtype(float)),
        "sparse zero": pandas(INTEGERS, float).astype(pd.SparseDtype(float, 0)),
        "mixed objects": pandas([-2.0, False, np.True_, DECIMALS[3], np.int8(7), 100], object),
        "list": rows(INTEGERS),
        "masked": np.ma.array(np.array(INTEGERS)[CODES], mask=MISSING)[:, None],
        "records": pandas(INTEGERS, float).to_records(index=False),
        "polars": polars(INTEGERS),
        "polars float": polars(INTEGERS, pl.Float32),
        "polars 128": polars(INTEGERS, pl.Int128),
        "polars decimal": polars(DECIMALS),
        "arrow": arrow(INTEGERS),
        "arrow decimal": arrow(DECIMALS, pa.decimal128(5, 1)),
        "arrow batch": arrow(INTEGERS).combine_chunks().to_batches()[0],
    },
    "flags": {
        "floats": pandas(FLAGS, float),
        **{dtype: pandas(FLAGS, dtype) for dtype in ("boolean", "object", "bool[pyarrow]")},
        "polars": polars(FLAGS),
        "arrow": arrow(FLAGS),
    },
    "moments": {
        **{
            dtype: pandas(MOMENTS, dtype)
            for dtype in ("M8[s]", "M8[ns]", "object", "period[D]", "timestamp[ms][pyarrow]")
        },
        "periods as objects": pandas(MOMENTS, "period[D]").astype(object),
        "zoned": pandas(ZONED),
        "zoned objects": pandas(ZONED, object),
        "dates": pandas(DAYS),
        "numpy": np.array(rows(DAYS), "M8[D]"),
        "polars": polars(DAYS),
        "polars zoned": polars(MOMENTS).select(pl.all().dt.convert_time_zone("Asia/Tokyo")),
        "arrow": arrow(DAYS),
        "arrow zoned": arrow(ZONED, pa.timestamp("us", "Asia/Tokyo")),
    },
    "durations": {
        **{d: pandas(DURATIONS, d) for d in ("m8[ns]", "object", "duration[s][pyarrow]")},
        "times": pandas(TIMES),
        "polars": polars(DURATIONS),
        "polars times": polars(TIMES),
        "arrow": arrow(DURATIONS),
        "arrow times": arrow(TIMES, pa.time64("us")),
    },
    "text": {
        **{
            dtype: pandas(WORDS, dtype)
            for dtype in ("object", "category", "string[python]", "string[pyarrow]")
        },
        "inferred": pandas(WORDS),
        "bytes": pandas([word.encode() for word in WORDS], object),
        "other categories": pandas(
            WORDS, pd.CategoricalDtype([*map(str, range(99)), *WORDS[::-1]])
        ),
        "arrow-backed": arrow(WORDS).to_pandas(types_mapper=pd.ArrowDtype),
        "arrow-backed codes": arrow(WORDS, coded=True).to_pandas(types_mapper=pd.ArrowDtype),
        "list": rows(WORDS),
        "polars": polars(WORDS),
        "polars categorical": polars(WORDS, pl.Categorical),
        "polars enum": polars(WORDS, pl.Enum(["unused", *WORDS])),
        "polars to arrow": polars(WORDS, pl.Categorical).to_arrow(),
        "arrow": arrow(WORDS),
        "arrow view": arrow(WORDS, pa.string_view()),
        "arrow dictionary": arrow(WORDS, coded=True),
        "null in dictionary": pa.table({"x": pa.array(items(WORDS)).dictionary_encode("encode")}),
    },
    "identifiers": {
        **{dtype: pandas(IDENTIFIERS, dtype) for dtype in ("object", "Int64", "UInt64")},
        "category": pandas(IDENTIFIERS, pd.CategoricalDtype(IDENTIFIERS)),
        "list": rows(IDENTIFIERS),
        "polars": polars(IDENTIFIERS),
        "arrow": arrow(IDENTIFIERS),
        "arrow dictionary": arrow(IDENTIFIERS, coded=True),
    },
}
CASES = [(family, form) for family, forms in FAMILIES.items() for form in forms]


@pytest.mark.parametrize(("family", "form"), CASES)
def test_a_column_equals_its_plain_form(family, form):
    plain, X = next(iter(FAMILIES[family].values())), FAMILIES[family][form]
    options = {"categorical_feature": [0]} if family == "identifiers" else {}
    model = fit(plain, **options)
    expected = model.predict(plain)
    assert len(np.unique(expected)) == (3 if family == "flags" else 7)

    np.testing.assert_array_equal(model.predict(X), expected)
    np.testing.assert_array_equal(fit(X, **options).predict(plain), expected)
    for row in (0, MISSING.argmax()):
        for stop in (row, row + 1, row + 20)[isinstance(X, list) :]:
            np.testing.assert_array_equal(model.predict(part_of(X, row, stop)), expected[row:stop])

    continued = [fit(each, init_model=model, **options).predict(plain) for each in (X, plain)]
    np.testing.assert_array_equal(*continued)
    halves = [bj.Dataset(each, Y, **options).subset(range(0, ROWS, 2)) for each in (X, plain)]
    np.testing.assert_array_equal(*(bj.train(PARAMS, half, 4).predict(plain) for half in halves))


@pytest.mark.parametrize(("times", "seconds"), [(MOMENTS, EPOCH), (DURATIONS, SECONDS)])
def test_times_are_read_as_seconds(times, seconds):
    assert fit(pandas(times)).dump_model() == fit(pandas(seconds, float)).dump_model()


MATRIX = rng.integers(0, 6, (ROWS, 4)) * (rng.random((ROWS, 4)) < 0.4)
MATRIX_Y = MATRIX @ [1, -2, 3, 0.5] + 4 * (MATRIX[:, 3] == 2)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def untidy(kind):
    """Return MATRIX with unsorted indices, duplicate entries and stored zeros."""
    matrix = MATRIX if kind is sp.csr_matrix else MATRIX.T
    count, size = matrix.shape
    indices = np.tile(np.arange(size)[::-1], 2 * count)
    data = np.hstack([matrix[:, ::-1] - 1.0, np.ones(matrix.shape)]).ravel()
    return kind((data, indices, np.arange(count + 1) * 2 * size), MATRIX.shape)


def frozen(matrix):
    for name in ("data", "indices", "indptr"):
        setattr(matrix, name, read_only(getattr(matrix, name)))
    return matrix


MATRICES = {
    **{t: MATRIX.astype(t) for t in ("i1", "u8", "f2", "f4", "g", ">f8", ">i4", "O")},
    "fortran": np.asfortranarray(MATRIX),
    "strided": np.repeat(MATRIX[::-1], 2, axis=1)[::-1, ::2],
    "read-only": read_only(MATRIX.astype(float)),
    "list": MATRIX.tolist(),
    "tuples": tuple(map(tuple, MATRIX)),
    "frame": pd.DataFrame(MATRIX),
    "sparse frame": pd.DataFrame(MATRIX).astype(pd.SparseDtype(int, 0)),
    "polars": pl.DataFrame(MATRIX),
    **{
        f"{form} {kind}": getattr(sp, f"{form}_{kind}")(MATRIX)
        for form in ("csr", "csc", "coo", "lil", "dok", "bsr")
        for kind in ("matrix", "array")
    },
    "untidy csr": untidy(sp.csr_matrix),
    "untidy csc": untidy(sp.csc_matrix),
    "untidy coo": untidy(sp.csr_matrix).tocoo(),
    "read-only csr": frozen(untidy(sp.csr_matrix)),
    "read-only csc": frozen(untidy(sp.csc_matrix)),
}


def state_of(X):
    if sp.issparse(X) and X.format in ("csr", "csc", "coo"):  # SciPy may note that it is untidy
        return pickle.dumps([v for v in vars(X).values() if isinstance(v, np.ndarray | tuple)])
    return repr(np.asarray(X.toarray() if sp.issparse(X) else X).tolist())


@pytest.mark.parametrize("form", MATRICES)
def test_a_matrix_equals_its_plain_form_and_is_left_alone(form):
    X, plain = MATRICES[form], MATRIX.astype(float)
    before = state_of(X)
    weight = np.arange(ROWS) % 5
    for options in ({}, {"categorical_feature": [3], "weight": weight}):
        model = fit(plain, MATRIX_Y, **options)
        np.testing.assert_array_equal(model.predict(X), model.predict(plain))
        np.testing.assert_array_equal(fit(X, MATRIX_Y, **options).predict(X), model.predict(plain))
    assert state_of(X) == before


def test_diagonal_and_boolean_sparse_matrices():
    dense = np.eye(60, 3) + np.eye(60, 3, -30) > 0
    model = bj.train({"min_data": 1, "min_data_in_bin": 1}, bj.Dataset(dense, dense[:, 0]), 3)
    for X in (sp.dia_array(dense), sp.csr_array(dense)):
        np.testing.assert_array_equal(model.predict(X), model.predict(dense))
    assert np.ptp(model.predict(dense)) > 0


def test_a_sparse_frame_stays_sparse_and_is_matched_by_name():
    frame = pd.DataFrame(MATRIX, columns=list("abcd"))
    shuffled = frame[list("dbca")].astype(pd.SparseDtype(float, 0))
    assert as_table(shuffled).is_sparse
    model = fit(frame, MATRIX_Y)
    np.testing.assert_array_equal(model.predict(shuffled), model.predict(frame))


def test_a_few_rows_equal_the_same_rows_among_many():
    frame = pl.DataFrame(MATRIX.astype(float))
    model = fit(frame, MATRIX_Y, categorical_feature=[3])
    expected = model.predict(sp.csr_array(np.tile(MATRIX, (20, 1))))[:9]
    for few in (frame[:9].select(frame.columns[::-1]), sp.csr_array(MATRIX[:9])):
        np.testing.assert_array_equal(model.predict(few), expected)


def test_a_frame_is_left_alone():
    frame = pd.concat(
        {
            f"{family} {form}": X["x"]
            for family, forms in FAMILIES.items()
            for form, X in forms.items()
            if isinstance(X, pd.DataFrame)
        },
        axis=1,
    )
    before, label = copy.deepcopy(frame), pd.Series(Y)
    fit(frame, label).predict(frame)
    pd.testing.assert_frame_equal(frame, before)
    label[0] = 1  # still writable


def test_an_arrow_table_without_chunks():
    empty = pa.table({"x": pa.chunked_array([], pa.large_string())})
    assert fit(pandas(WORDS)).predict(empty).shape == (0,)


def test_any_arrow_stream_is_a_table():
    class ArrowStream:
        def __arrow_c_stream__(self, requested_schema=None):
            return arrow(WORDS).__arrow_c_stream__(requested_schema)

    model = fit(pandas(WORDS))
    np.testing.assert_array_equal(model.predict(ArrowStream()), model.predict(pandas(WORDS)))


def test_rows_of_a_mixed_column_mean_the_same_alone():
    X = pandas([1, 2.0, 2.5, "a", "b", "c"], object)
    model = fit(X)
    alone = [model.predict(X.iloc[[row]])[0] for row in range(40)]
    np.testing.assert_array_equal(alone, model.predict(X)[:40])
    assert len(set(alone)) >= 6


VECTORS = {
    "list": list,
    "series": pd.Series,
    "nullable": lambda v: pd.Series(v, dtype="Int64"),
    "category": lambda v: pd.Series(v, dtype="category"),
    "arrow-backed": lambda v: pd.Series(v, dtype="int64[pyarrow]"),
    "objects": lambda v: np.array(v, object),
    "index": pd.Index,
    "column": lambda v: np.array(v)[:, None],
    "frame": lambda v: pd.DataFrame({"v": v}, dtype="Int64"),
    "polars": pl.Series,
    "polars frame": lambda v: pl.DataFrame({"v": v}),
    "arrow": pa.array,
    "chunked": lambda v: pa.chunked_array([v[:1], v[1:]]),
    "arrow table": lambda v: pa.table({"v": v}),
}


@pytest.mark.parametrize("form", VECTORS)
def test_per_row_values_come_in_any_container(form):
    X, values = np.zeros((3, 1)), VECTORS[form]([1, 3, 2])
    data = bj.Dataset(X, values, weight=values, init_score=values, extra={"e": values})
    for got in (data.get_label(), data.get_weight(), data.get_init_score(), data.get_extra("e")):
        np.testing.assert_array_equal(got, np.array([1.0, 3.0, 2.0]), strict=True)
    with pytest.raises(ValueError, match="label is NaN in row 1"):
        bj.Dataset(X, VECTORS[form]([1, None, 2]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_extra_and_wide_labels_may_be_tables(frame):
    columns = frame({"a": [1, 2], "b": [True, False]})
    data = bj.Dataset(np.zeros((2, 1)), columns, extra=columns)
    assert data.get_label().tolist() == [[1, 1], [2, 0]]
    assert data.get_extra("b").tolist() == [1, 0]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pandas([[1]] * 6), TypeError, "'x' holds lists"),
        (polars([[1, 2]] * 6), TypeError, "'x' holds lists"),
        (polars([{"a": 1}] * 6), TypeError, "'x' holds lists"),
        (arrow([["a", "b"]] * 6, pa.list_(pa.string())), TypeError, "'x' holds lists"),
        (pandas([1j] * 6, complex), ValueError, "Complex.*'x'"),
        (np.ones((ROWS, 1), complex), ValueError, "Complex"),
        (polars(INTEGERS).lazy(), TypeError, "collect"),
        (pd.Series(CODES), ValueError, "Reshape"),
        (pl.Series(items(WORDS)), ValueError, "Reshape"),
        # Only newer versions of SciPy have 1-D arrays.
        *[(sp.coo_array(CODES), ValueError, "Reshape")] * (sp.coo_array(CODES).ndim == 1),
        (np.ones((ROWS, 1, 1)), ValueError, "shape"),
        ([[1, 2], [3]], ValueError, "same length"),
        (np.ones((ROWS, 0)), ValueError, "0 feature"),
        (pd.DataFrame(index=range(ROWS)), ValueError, "0 feature"),
        ("train.csv", TypeError, "Load it with pandas"),
        (bj.Dataset(MATRIX), TypeError, "not a Dataset"),
        (sp.csr_matrix(([1.0], [9], [0, 1]), (1, 2)), ValueError, "outside its shape"),
    ],
)
def test_what_is_no_table_is_explained(X, error, message):
    with pytest.raises(error, match=message):
        fit(X)


@pytest.mark.slow
def test_polars_needs_neither_pyarrow_nor_scipy():
    script = """
import sys, datetime
sys.modules["pyarrow"] = sys.modules["scipy.sparse"] = None
import polars as pl, boostjit as bj
X = pl.DataFrame({"a": ["u", "v", None] * 400, "b": [1, None, 3] * 400})
X = X.with_columns(c=pl.col("a").cast(pl.Categorical), d=datetime.date(2020, 1, 1))
model = bj.train({}, bj.Dataset(X, pl.Series([1, 2, 3] * 400)))
print(*model.predict(X[:3]).round(2))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["1.0", "2.0", "3.0"], done.stderr
