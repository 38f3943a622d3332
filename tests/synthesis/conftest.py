import pytest

from stage_runner.synthesis.knowledge import Knowledge
from tests.support.stages import FIRST_ROUND, SECOND_ROUND


@pytest.fixture(scope="session")
def pantry(prepared_task):
    return prepared_task("pantry", "analysis", *FIRST_ROUND, *SECOND_ROUND)


@pytest.fixture(scope="session")
def cashbook(prepared_task):
    return prepared_task("cashbook", "analysis", *FIRST_ROUND, *SECOND_ROUND)


@pytest.fixture(scope="session")
def knowledge(pantry):
    return Knowledge.of(pantry.folder)
