import os
import sys

from bench import peers, rust, scaling, sweep

ROWS = {**peers.ROWS, **rust.ROWS, **scaling.ROWS, **sweep.ROWS}

os.environ["DEBUGINFOD_URLS"] = ""
chosen = sys.argv[1:] or list(ROWS)
if unknown := set(chosen) - set(ROWS):
    sys.exit(f"no row is called {', '.join(unknown)}; there are: {' '.join(ROWS)}")
for name in chosen:
    print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
    ROWS[name]()
