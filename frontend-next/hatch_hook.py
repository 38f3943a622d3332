"""Puts the dashboard in every wheel, and so in whatever `pip install` makes of a clone, a git URL or an sdist.

Where it cannot be built the wheel goes without, since all else works, and `harrow doctor` says how to add it.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class DashboardHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install serves the export from the clone, where `make setup` keeps it up to date.
        if version == "editable" or os.environ.get("HARROW_NO_DASHBOARD"):
            return
        status = subprocess.call([sys.executable, Path(self.root, "frontend-next/export.py")])
        if status == 0:
            build_data["artifacts"].append("/control_plane/api/export")
        elif os.environ.get("HARROW_REQUIRE_DASHBOARD"):
            sys.exit(status)
        else:
            self.app.display_warning("This wheel has no dashboard.")
