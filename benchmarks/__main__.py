import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    backtest,
    directory,
    htcondor,
    live,
    lsf,
    pbs_and_lsf,
    query,
    real_shape,
    scaling,
    slurm_growth,
    validator,
)

BENCHMARKS = {
    "shape": real_shape,
    "slurm-growth": slurm_growth,
    "pbs-lsf": pbs_and_lsf,
    "lsf-growth": lsf,
    "live": live,
    "htcondor": htcondor,
    "scaling": scaling,
    "validator": validator,
    "directory": directory,
    "query": query,
    "backtest": backtest,
}

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n## {BENCHMARKS[name].__doc__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[name].run(Path(folder))
