"""A protocol, its parameter values and a bench, put together and ready to check or run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labctl.alignment.alignment import Alignment
from labctl.alignment.shelf import Shelf
from labctl.bench.backend import Backend, Level, Request, make_backend
from labctl.bench.config import bench_from
from labctl.engine.library import shipped_benches, shipped_protocols
from labctl.engine.protocol_file import YamlProtocol, load_yaml_protocol
from labctl.engine.script import ScriptProtocol, load_script
from labctl.engine.step import Outlook
from labctl.errors import InputError
from labctl.files.document import read_document
from labctl.files.model import Typed
from labctl.registry import suggest
from labctl.store.writer import to_json

Protocol = YamlProtocol | ScriptProtocol
USUAL_BENCH = "bench.yaml"
DEMO = "afnn-classify"


@dataclass(frozen=True)
class Job:
    protocol: Protocol
    shipped: bool
    settings: Mapping[str, Any]
    """The parameters that were changed from their defaults."""
    parameters: dict[str, Any]
    backend: Backend
    alignment: Alignment

    def outlook(self, *, download: bool) -> Outlook:
        """How the bench stands before the first step."""
        return Outlook(self.alignment, download=download, shelf=Shelf.of(self.backend))


def choose_level(dry_run: bool, emulate: bool, flaws: int | None) -> Level:
    if dry_run and emulate:
        raise InputError("choose one of --dry-run and --emulate")
    if flaws is not None and not (dry_run or emulate):
        raise InputError("--flaws needs --dry-run or --emulate. A real bench has its own")
    if flaws is not None and flaws < 0:
        raise InputError("--flaws takes a seed of 0 or more")
    return "dry-run" if dry_run else "emulate" if emulate else "real"


def load_protocol(name: str | Path) -> tuple[Protocol, bool]:
    """A file, or a shipped protocol by name; and whether it is a shipped one."""
    path, shipped = Path(name), False
    if not path.is_file():
        library = shipped_protocols()
        if str(name) not in library:
            own = [file.name for file in sorted(Path().glob("*.y*ml")) if file.name != USUAL_BENCH]
            hint = suggest(str(name), [*own, *library])
            raise InputError(f"{name}: no such file, and no shipped protocol of that name. {hint}")
        path, shipped = library[str(name)], True
    return (load_script if path.suffix.lower() == ".py" else load_yaml_protocol)(path), shipped


def find_bench(
    named: str | Path | None, level: Level, protocol: Protocol | None = None, shipped: bool = False
) -> Path:
    """A shipped bench describes no real one, so it serves simulated runs alone."""
    if named is not None:
        by_name = level != "real" and not Path(named).is_file()
        return shipped_benches().get(str(named), Path(named)) if by_name else Path(named)
    if protocol and protocol.bench and (level != "real" or not shipped):
        return protocol.bench
    folders = [protocol.path.parent] if protocol and not shipped else []
    for folder in [*folders, Path()]:
        if (folder / USUAL_BENCH).is_file():
            return folder / USUAL_BENCH
    if protocol is None and level != "real":
        return find_bench(None, level, *load_protocol(DEMO))
    advice = ", or add --dry-run to use the protocol's simulated bench" if shipped else ""
    raise InputError(
        f"there is no {USUAL_BENCH} here. Name a bench file with --bench, or make one with "
        f"`labctl init`{advice}"
    )


def load_backend(path: Path, level: Level, flaws: int | None, **request: Any) -> Backend:
    document = read_document(path)
    return make_backend(level, Request(bench_from(document), document, flaws=flaws, **request))


def choose_backend(
    bench: str | Path | None, dry_run: bool, emulate: bool, flaws: int | None = None, seed: int = 0
) -> Backend:
    """For work at a bench without a protocol."""
    level = choose_level(dry_run, emulate, flaws)
    return load_backend(find_bench(bench, level), level, flaws, seed=seed)


def current_alignment(backend: Backend) -> Alignment:
    return Alignment(backend.bench, Shelf.of(backend).current())


def resolve_parameters(
    protocol: Protocol, settings: Mapping[str, Any], folder: Path
) -> dict[str, Any]:
    """Defaults with `settings` on top. Paths among the settings start at `folder`."""
    parameters = {"seed": 0, **protocol.parameters}
    for name, value in settings.items():
        if name not in parameters:
            hint = suggest(name, parameters)
            raise InputError(f"{protocol.path}: has no parameter {name!r}. {hint}")
        parameters[name] = _typed_in(json.loads(to_json(value)), folder)
    seed = parameters["seed"]
    if type(seed) is not int or not 0 <= seed < 2**63:
        raise InputError(f"the `seed` must be a whole number from 0, not {seed!r}")
    return parameters


def make_job(
    name: str | Path,
    bench: str | Path | None,
    level: Level,
    flaws: int | None,
    settings: Mapping[str, Any],
) -> Job:
    protocol, shipped = load_protocol(name)
    parameters = resolve_parameters(protocol, settings, Path.cwd())
    path = find_bench(bench, level, protocol, shipped)
    backend = load_backend(path, level, flaws, seed=parameters["seed"])
    return Job(protocol, shipped, settings, parameters, backend, current_alignment(backend))


def _typed_in(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _typed_in(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed_in(item, folder) for item in value]
    if isinstance(value, str):
        value = Typed(value)
        value.folder = folder
    return value
