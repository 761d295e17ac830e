"""Protocols in Python: a `main(lab, ...)` that calls the same steps, with real control flow."""

import inspect
import json
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from labctl.engine.calls import Call, Execute, conditions, sweep_size
from labctl.errors import InputError, LabctlError
from labctl.files.document import Document
from labctl.store.writer import to_json


class ScriptError(LabctlError):
    """A protocol script raised an exception of its own."""


class Lab:
    """What a script is given. Every step is a method: `lab.classify(exposure="1 s", ...)`."""

    def __init__(self, path: Path, seed: int, execute: Execute) -> None:
        self.seed = seed
        """The run's seed. A script that draws its random numbers from it can be resumed."""
        self._path, self._execute = path, execute
        self._condition: dict[str, Any] = {}
        self._sweeps = count()

    def __getattr__(self, name: str) -> Callable[..., Mapping[str, Any]]:
        if name.startswith("_"):
            raise AttributeError(name)

        def step(**arguments: Any) -> Mapping[str, Any]:
            caller = sys._getframe(1)
            file = Path(caller.f_code.co_filename)
            document = Document(str(file), self._path.resolve().parent, None, {(): caller.f_lineno})
            return self._execute(Call(name, arguments, self._condition, document))

        return step

    @contextmanager
    def condition(self, **values: Any) -> Iterator[None]:
        """Label the results of the steps inside with these values."""
        outer = self._condition
        self._condition = outer | json.loads(to_json(values))
        try:
            yield
        finally:
            self._condition = outer

    def sweep(
        self, *, repeat: int | None = None, shuffle: bool = False, **over: Sequence[Any]
    ) -> Iterator[dict[str, Any]]:
        """Go through every combination of values, labelling the steps of each."""
        sweep_size(over, repeat or 1)
        key = (self.seed, next(self._sweeps))
        for values in conditions(over, repeat, key if shuffle else None):
            with self.condition(**values):
                yield values


@dataclass(frozen=True)
class ScriptProtocol:
    path: Path
    description: str
    parameters: dict[str, Any]
    bench: Path | None = None

    def play(self, parameters: dict[str, Any], execute: Execute) -> None:
        # Loaded afresh, so that nothing that the script kept while it was checked carries over.
        with _running(self.path):
            main = runpy.run_path(str(self.path))["main"]
            main(
                Lab(self.path, parameters["seed"], execute),
                **{n: parameters[n] for n in self.parameters},
            )


def load_script(path: Path) -> ScriptProtocol:
    try:
        with _running(path):
            names = runpy.run_path(str(path))
    except ScriptError as error:
        raise InputError(str(error)) from None
    if not callable(main := names.get("main")):
        raise InputError(f"{path}: a protocol script needs a function `main(lab)`")
    parameters = {}
    for parameter in list(inspect.signature(main).parameters.values())[1:]:
        if parameter.default is parameter.empty:
            raise InputError(f"{path}: the parameter {parameter.name!r} of `main` needs a default")
        parameters[parameter.name] = parameter.default
    return ScriptProtocol(path, (names["__doc__"] or "").strip(), parameters)


@contextmanager
def _running(path: Path) -> Iterator[None]:
    """Let a script import its neighbours, and report its exceptions by their line."""
    folder = str(path.resolve().parent)
    sys.path.append(folder)
    try:
        yield
    except LabctlError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        line = error.lineno if isinstance(error, SyntaxError) else lines[-1] if lines else None
        where = f"{path}, line {line}" if line else path
        raise ScriptError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
