"""Importing optional dependencies."""

import math

import pytest

from boostjit._optional import require


def test_an_installed_module_is_returned():
    assert require("math", "unused") is math


def test_a_missing_module_names_the_extra():
    with pytest.raises(ModuleNotFoundError, match=r"needs not_installed.*boostjit\[plots\]"):
        require("not_installed.pyplot", "plots")
