"""A pickle that a release wrote opens in every later version, and still works.

Opening one proves little: a Booster whose objective can't be restored opens without an error, and
has a placeholder in `params`. So the tests compare the parameters, and train with each object.
"""

import importlib.metadata
import pickle
import platform
import re

import pytest
from released_checks import assert_same_answers, fixtures

import boostjit as bj

ARGUMENTS = ("release", "name", "fixture")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def minor_version(version):
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def skip_unless_installed(needs):
    for name, version in needs.items():
        if name == "python":
            if minor_version(platform.python_version()) != minor_version(version):
                pytest.skip(f"It holds bytecode of Python {version}.")
            continue
        try:
            installed = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            installed = "0"
        if minor_version(installed) < minor_version(version):
            pytest.skip(f"It holds objects of {name} {version}.")


def load(release, name, fixture):
    skip_unless_installed(fixture["needs"])
    return pickle.loads((release / "pickles" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize(ARGUMENTS, fixtures("pickles", lambda f: "read" in f, may_be_slow=True))
def test_a_pickle_gives_the_stored_answers(release, name, fixture):
    value = load(release, name, fixture)
    pickled_again = pickle.dumps(value)
    assert_same_answers("read", value, release, fixture)
    assert_same_answers("read", pickle.loads(pickled_again), release, fixture)


@pytest.mark.slow
@pytest.mark.parametrize(ARGUMENTS, fixtures("pickles", lambda f: "use" in f, may_be_slow=True))
def test_a_pickle_trains_or_refits_as_in_the_release(release, name, fixture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for the checkpoint
    assert_same_answers("use", load(release, name, fixture), release, fixture)


@pytest.mark.parametrize(ARGUMENTS, fixtures("pickles", lambda f: "builtin" in f["spec"]))
def test_a_builtin_objective_comes_back_as_the_current_one(release, name, fixture):
    value = load(release, name, fixture)
    objective = value.params["objective"] if fixture["kind"] == "booster" else value
    current = getattr(bj.objectives, fixture["spec"]["builtin"])
    assert objective.function is current.function
    assert objective == current.with_params(**objective.params)


@pytest.mark.parametrize(ARGUMENTS, fixtures("pickles", lambda f: f["kind"] == "booster"))
def test_a_pickled_booster_saves_the_released_text(release, name, fixture):
    text = load(release, name, fixture).model_to_string()
    assert text.encode() == (release / "models" / f"{name}.json").read_bytes()


@pytest.mark.parametrize(ARGUMENTS, fixtures("pickles", lambda f: f["kind"] == "unpicklable"))
def test_an_estimator_that_lost_its_function_says_so_when_fitted(release, name, fixture):
    with pytest.raises(ValueError, match=r"set_params\(objective="):
        load(release, name, fixture).fit([[0.0], [1.0]], [0.0, 1.0])
