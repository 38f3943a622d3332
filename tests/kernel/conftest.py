"""Real modules in Debian's real kernel, under QEMU: `make test-livepatch`."""

import pytest

from stage_runner.contracts.livepatch import KERNEL_CACHE
from tests.kernel.stages import Patcher
from tests.support import kernels


@pytest.fixture
def patcher(tmp_path):
    kernels.cached_kernel()
    (tmp_path / KERNEL_CACHE).symlink_to(kernels.CACHE)
    return Patcher(tmp_path)


@pytest.fixture
def home(tmp_path):
    kernels.lend_kernel(tmp_path / "home é")
    return tmp_path / "home é"
