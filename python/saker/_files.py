"""Where the package keeps its installation of Saker."""

import sys
from pathlib import Path

PREFIX = Path(__file__).parent / "native"
PROGRAM = PREFIX / "bin" / "saker"
HEADERS = PREFIX / "include"
LIBRARY = PREFIX / "lib" / ("libsaker.dylib" if sys.platform == "darwin" else "libsaker.so")
