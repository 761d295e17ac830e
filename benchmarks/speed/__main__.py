"""Times labctl against its peers, on the same work in the same run.

pip install ".[benchmarks]"
python benchmarks/speed [PART ...]
"""

import argparse
import logging
import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = ("storing", "pixels", "registering", "learning", "commands", "big_runs", "bench_time")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    logging.disable(logging.INFO)
    print(f"{platform.platform()}, {os.cpu_count()} cores\n")
    print("| Work | labctl | Against | Ratio | Goal | |\n|---|---|---|---|---|---|")
    for part in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["LABCTL_HOME"] = scratch
            for row in import_module(part).rows(Path(scratch)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
