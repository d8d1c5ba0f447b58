"""The tests build on the measuring tools, which never import from here."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/measure"))
