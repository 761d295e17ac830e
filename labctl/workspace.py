"""Makes a working folder."""

import json
from pathlib import Path

from labctl.engine.job import DEMO, USUAL_BENCH, find_bench, load_protocol
from labctl.engine.schemas import bench_schema, protocol_schema
from labctl.errors import InputError
from labctl.files.binary import write_whole


def init(folder: Path | str) -> list[Path]:
    """Write a bench file, protocols, masks and schemas. An operator's files are never replaced."""
    folder = Path(folder)
    demo, _ = load_protocol(DEMO)
    library = demo.path.parent
    bench = find_bench(None, "dry-run", demo, shipped=True).read_bytes()
    files = {
        USUAL_BENCH: b"# yaml-language-server: $schema=schemas/bench.json\n" + bench,
        **{path.name: path.read_bytes() for path in sorted(library.glob("starter/*.*"))},
        "masks/afnn.npz": (library / demo.parameters["masks"]).read_bytes(),
    }
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder} already has {', '.join(taken)}. Choose another folder")
    for name, schema in (("bench", bench_schema()), ("protocol", protocol_schema())):
        files[f"schemas/{name}.json"] = json.dumps(schema, indent=1).encode()
    for name, content in files.items():
        write_whole(folder / name, content)
    return [folder / name for name in files]
