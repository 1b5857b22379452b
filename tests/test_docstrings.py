"""Every public object has a complete numpydoc docstring, and a signature that is easy to read."""

import doctest
import inspect

import pytest
from numpydoc.docscrape import NumpyDocString
from public_objects import PUBLIC_OBJECTS

CALLABLES = [name for name, value in PUBLIC_OBJECTS.items() if callable(value)]
PROPERTIES = [name for name in PUBLIC_OBJECTS if name not in CALLABLES]
MODULE_PATHS = ["collections.abc", "typing.", "numpy.", "boostjit."]
STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def docstring_of(name):
    return NumpyDocString(inspect.cleandoc(PUBLIC_OBJECTS[name].__doc__ or ""))


def signature_of(name):
    value = PUBLIC_OBJECTS[name]
    if inspect.isclass(value) and inspect.ismethoddescriptor(value.__init__):
        return inspect.Signature()  # the constructor is a built-in one, such as an exception's
    return inspect.signature(value)


def arguments_of(name):
    """Return all arguments but `self`, under the names that numpydoc gives them."""
    return {
        STARS.get(argument.kind, "") + argument.name: argument
        for argument in signature_of(name).parameters.values()
        if argument.name != "self"
    }


def documented_parameters(name):
    """Return (name, entry) pairs. An entry such as `xlim, ylim : tuple` gives one for each name."""
    return [
        (parameter.strip(), entry)
        for entry in docstring_of(name)["Parameters"]
        for parameter in entry.name.split(",")
    ]


@pytest.mark.parametrize("name", CALLABLES)
def test_the_parameters_are_those_of_the_signature(name):
    assert [parameter for parameter, _ in documented_parameters(name)] == list(arguments_of(name))


@pytest.mark.parametrize("name", CALLABLES)
def test_each_parameter_has_a_type_a_description_and_its_default(name):
    with_default = {
        parameter
        for parameter, argument in arguments_of(name).items()
        if argument.default is not argument.empty
    }
    for parameter, entry in documented_parameters(name):
        type_name, _, default = entry.type.partition("default=")
        assert type_name.strip(", "), f"{parameter} has no type"
        assert "".join(entry.desc).strip(), f"{parameter} has no description"
        if parameter in with_default:
            assert default, f"{parameter} has no default="


@pytest.mark.parametrize("name", CALLABLES)
def test_there_is_a_summary_a_result_and_an_example(name):
    docstring = docstring_of(name)
    assert "".join(docstring["Summary"]).strip(), "no summary"
    returns_none = signature_of(name).return_annotation in (None, "None")
    if not inspect.isclass(PUBLIC_OBJECTS[name]) and not returns_none:
        assert docstring["Returns"], "no Returns section"
    examples = doctest.DocTestParser().get_examples("\n".join(docstring["Examples"]))
    assert examples, "no Examples section with a doctest"


@pytest.mark.parametrize("name", CALLABLES)
def test_the_signature_shows_no_module_paths(name):
    shown = str(signature_of(name))
    assert [path for path in MODULE_PATHS if path in shown] == []


@pytest.mark.parametrize("name", PROPERTIES)
def test_a_property_has_a_docstring(name):
    assert (PUBLIC_OBJECTS[name].__doc__ or "").strip()
