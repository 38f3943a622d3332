"""Puts the dashboard in every wheel, and so in whatever `pip install` makes of a clone, a git URL or an sdist."""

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
        if status := subprocess.call([sys.executable, Path(self.root, "frontend-next/export.py")]):
            sys.exit(status)
        build_data["artifacts"].append("/control_plane/api/export")
