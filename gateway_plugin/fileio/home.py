"""Where Assay keeps its state."""

import os
from pathlib import Path


def assay_home() -> Path:
    """`$ASSAY_HOME`, or `~/.assay`. It is not created here."""
    return Path(os.environ.get("ASSAY_HOME") or "~/.assay").expanduser()
