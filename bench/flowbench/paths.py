"""Where the benchmarks find their binaries and keep their data."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("FLOW_BENCH_DATA", ROOT / "bench" / "data"))
BINARIES = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
