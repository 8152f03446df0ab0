"""Where the public scans are."""

import os
from pathlib import Path

DATA = Path(os.environ.get("TUMORLABEL_DATA", Path(__file__).resolve().parents[3] / "shared" / "data")).resolve()
