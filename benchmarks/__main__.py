"""Run every benchmark in sequence, as `make bench` does. The machine should be otherwise idle."""

import os
import subprocess
import sys

# `benchmarks.soak` takes hours, and is run separately.
BENCHMARK_NAMES = (
    "captions",
    "live",
    "archive",
    "review",
    "pages",
    "speech_emotion",
    "echo",
    "footprints",
    "classic",
)

for name in BENCHMARK_NAMES:
    print(f"\n== {name}", flush=True)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True, env=environment)
