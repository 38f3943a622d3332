"""What an audit takes from this machine besides the files that it names."""

import shutil
import ssl

from control_plane import package_index
from control_plane.settings import Settings
from stage_runner.contracts.audit import AuditFolder
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.task import TaskSpec


def place_audit_inputs(spec: TaskSpec, folder: TaskFolder, settings: Settings) -> None:
    package_index.check_index_urls()
    if certificates := package_index.certificates():
        try:
            ssl.create_default_context(cafile=certificates)
        except ssl.SSLError:
            raise ProblemError(
                "bad_setting", f"{certificates} holds no certificate.", "Correct pip's `cert`."
            ) from None
        shutil.copyfile(certificates, AuditFolder(folder).certificates)
