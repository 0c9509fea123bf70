"""Where things are. `make test` sets the variables; the defaults suit a plain `make`."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
BUILD = Path(os.environ.get("CORO_BUILD", ROOT / "build"))
CORO = Path(os.environ.get("CORO", BUILD / "bin" / "coro"))
# Without sanitizers, for tests that cap the address space.
PLAIN_CORO = BUILD / "bin" / "coro"
TOOLS = Path(os.environ.get("CORO_TOOLS", Path.home() / ".cache" / "coroscope" / "tools"))
