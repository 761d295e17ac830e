"""Makes a working folder."""

import json
import re
from pathlib import Path

from labctl.engine.job import DEMO, USUAL_BENCH, find_bench
from labctl.engine.library import shipped_protocols
from labctl.engine.protocol_file import load_yaml_protocol
from labctl.engine.schemas import bench_schema, protocol_schema
from labctl.errors import InputError
from labctl.files.binary import write_whole
from labctl.registry import suggest

_SCHEMA_LINE = b"# yaml-language-server: $schema=schemas/%s.json\n"
_BENCH_KEY = re.compile(rb"^bench:.*\n", re.MULTILINE)


def init(folder: Path | str, protocol: str | None = None) -> list[Path]:
    """Write a bench file, protocols, masks and schemas. An operator's files are never replaced.

    A shipped `protocol` is copied in place of the usual ones, also into a folder that is in use.
    """
    folder, shipped = Path(folder), shipped_protocols()
    if (path := shipped.get(protocol or DEMO)) is None:
        raise InputError(f"{protocol!r} is no shipped protocol. {suggest(str(protocol), shipped)}")
    if protocol is None:
        protocols = {p.name: p.read_bytes() for p in sorted(path.parent.glob("starter/*.*"))}
    else:
        # Without its `bench:`, the copy runs on the bench file beside it.
        protocols = {path.name: _SCHEMA_LINE % b"protocol" + _BENCH_KEY.sub(b"", path.read_bytes())}
    bench = find_bench(None, "dry-run", load_yaml_protocol(path), shipped=True)
    needed = {USUAL_BENCH: _SCHEMA_LINE % b"bench" + bench.read_bytes()}
    for masks in sorted(path.parent.glob("masks/*.npz")):
        if any(f"masks/{masks.name}".encode() in text for text in protocols.values()):
            needed[f"masks/{masks.name}"] = masks.read_bytes()
    if protocol is not None:
        needed = {name: content for name, content in needed.items() if not (folder / name).exists()}
    files = needed | protocols
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder} already has {', '.join(taken)}. Choose another folder")
    for name, schema in (("bench", bench_schema()), ("protocol", protocol_schema())):
        files[f"schemas/{name}.json"] = json.dumps(schema, indent=1).encode()
    for name, content in files.items():
        write_whole(folder / name, content)
    return [folder / name for name in files]
