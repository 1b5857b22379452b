"""Saving one object as a fixture, with its answers and the versions that it needs."""

import importlib.metadata
import pickle
import platform
import sys

from released import PARAMS, QUESTIONS, ROUNDS, Inputs, ask

import boostjit as bj

# The libraries whose pickles may not open in their earlier versions, by module.
LIBRARIES = {name: name for name in ("numpy", "pandas", "scipy", "pyarrow", "numba")}
LIBRARIES["sklearn"] = "scikit-learn"


class Writer:
    def __init__(self, folder):
        self.folder, self.inputs = folder, Inputs(folder)
        self.models, self.pickles = {}, {}
        self._looked_up = set()
        sys.addaudithook(self._note_lookup)  # which sees nested pickles too

    def _note_lookup(self, event, arguments):
        if event == "pickle.find_class":
            self._looked_up.add(arguments)

    def _needs(self, pickled):
        """Return the versions of Python and of libraries that a pickle depends on."""
        self._looked_up.clear()
        pickle.loads(pickled)
        used = {module.split(".")[0] for module, _ in self._looked_up}
        needs = {n: importlib.metadata.version(n) for m, n in LIBRARIES.items() if m in used}
        if any(name == "_make_function" for _, name in self._looked_up):
            needs["python"] = platform.python_version()
        return needs

    def add(self, kind, name, value, spec=None, *, slow=False):
        """Pickle `value`, and store the answers of the original, which was never unpickled."""
        name, pickled = f"{kind}_{name}", pickle.dumps(value)
        (self.folder / "pickles" / f"{name}.pickle").write_bytes(pickled)
        fixture = {"kind": kind, "spec": spec or {}, "slow": slow}
        if kind == "booster":
            self._add_model_file(name, value, dict(fixture))
        fixture["needs"] = self._needs(pickled)
        for question in QUESTIONS[kind]:
            fixture[question] = ask(question, value, self.folder, fixture)
        self.pickles[name] = fixture

    def _add_model_file(self, name, model, fixture):
        path = self.folder / "models" / f"{name}.json"
        model.save_model(path)
        reopened = bj.Booster(model_file=path)
        fixture["read"] = ask("read", reopened, self.folder, fixture)
        if not callable(model.params.get("objective")):  # a file holds only a function's name
            fixture["use"] = ask("use", reopened, self.folder, fixture)
        self.models[name] = fixture

    def train(self, params, spec, rounds=ROUNDS, **options):
        return bj.train(PARAMS | params, self.inputs.dataset("train", spec), rounds, **options)

    def add_booster(self, name, params, spec=None, *, slow=False, **options):
        self.add("booster", name, self.train(params, spec or {}, **options), spec, slow=slow)
