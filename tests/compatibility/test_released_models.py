"""A model file that a release saved opens in every later version, and means the same."""

import re

import pytest
from released import RELEASES, read_json
from released_checks import assert_same_answers, fixtures

import boostjit as bj

ARGUMENTS = ("release", "name", "fixture")
PATH = re.compile(rb"/[\w.-]{2,}/[\w.-]{2,}|[A-Za-z]:\\+[\w.-]{3,}\\|site-packages")


def path_of(release, name):
    return release / "models" / f"{name}.json"


@pytest.mark.parametrize(ARGUMENTS, fixtures("models", may_be_slow=True))
def test_a_model_has_the_stored_predictions_and_attributes(release, name, fixture):
    assert_same_answers("read", bj.Booster(model_file=path_of(release, name)), release, fixture)


@pytest.mark.parametrize(ARGUMENTS, fixtures("models"))
def test_a_model_is_saved_again_byte_for_byte(release, name, fixture, tmp_path):
    bj.Booster(model_file=path_of(release, name)).save_model(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == path_of(release, name).read_bytes()


@pytest.mark.parametrize(ARGUMENTS, fixtures("models", lambda f: "use" in f, may_be_slow=True))
def test_a_model_refits_to_the_stored_predictions(release, name, fixture):
    assert_same_answers("use", bj.Booster(model_file=path_of(release, name)), release, fixture)


def test_every_release_is_found():
    assert {"release_0_1_0", "release_0_2_0"} <= {release.name for release in RELEASES}


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_manifest_lists_every_file(release):
    manifest = read_json(release / "manifest.json")
    for section in ("models", "pickles"):
        assert {path.stem for path in (release / section).iterdir()} == set(manifest[section])


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_no_fixture_holds_a_path_of_the_machine_that_wrote_it(release):
    """Nothing is compressed, so this sees into nested pickles too."""
    found = {path.name: PATH.findall(path.read_bytes()) for path in release.rglob("*.*")}
    assert {name: paths for name, paths in found.items() if paths} == {}
