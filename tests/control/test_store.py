import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from control_plane.service import Service
from control_plane.settings import Settings
from control_plane.store import schema, stages, tasks
from control_plane.store.database import Store
from control_plane.store.leases import Holder, LeaseLostError
from control_plane.views import TaskFilter
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.stage import StageCall, StageResult
from tests.support.scripting import scripted


def at_once(count, work):
    barrier = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda index: (barrier.wait(), work(index))[1], range(count)))


def expire_leases(store):
    with store.write() as connection:
        connection.execute(schema.tasks.update().values(expires_at=schema.tasks.c.renewed_at - 1e-3))


def test_the_migrated_schema_is_the_declared_one(plane):
    with plane.service.store.read() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_replicas_that_start_together_migrate_once(database_url):
    from control_plane.store import checkpoints

    def start(_):
        service = Service(Settings(database_url=database_url))
        checkpoints.create_tables(service.store)
        counts = service.counts()
        service.close()
        return counts

    assert at_once(3, start) == [{}, {}, {}]


def test_a_database_of_a_later_release_is_left_alone(plane):
    with plane.service.store.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ProblemError, match="newer release"):
        plane.new_service()


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    with pytest.raises(ProblemError) as failure:
        Store(f"postgresql://harrow:hunter2@/harrow?host={tmp_path}")
    assert failure.value.problem.code == "database_unavailable"
    assert "hunter2" not in failure.value.problem.model_dump_json()


def test_the_embedded_database_is_private(small_plane):
    assert (small_plane.settings.home / "harrow.db").stat().st_mode & 0o077 == 0


def test_racing_replicas_claim_each_task_once_and_keep_the_limit(plane):
    plane.submit(*[scripted()] * 12)
    holders = [Holder(plane.service.store, 600) for _ in range(4)]
    assert sum(at_once(4, lambda index: holders[index].claim(max_running=7, at_most=3))) == 7
    assert len({lease.task_id for holder in holders for lease in holder.held()}) == 7
    assert plane.service.counts() == {"running": 7, "queued": 5}


def test_a_holder_that_lost_its_lease_can_write_nothing(plane):
    job_id = plane.submit(scripted())
    old, new = Holder(plane.service.store, 600), Holder(plane.service.store, 600)
    old.claim(1)
    (lease,) = old.held()
    assert new.claim(1) == 0
    expire_leases(plane.service.store)
    assert new.claim(1) == 1
    old.renew()
    with pytest.raises(LeaseLostError), old.fenced(lease) as (connection, _):
        tasks.finish(connection, job_id, "success")
    assert (old.held(), len(new.held()), plane.service.get(job_id).status) == ({}, 1, "running")


def test_an_expired_lease_that_nobody_took_is_still_good(plane):
    plane.submit(scripted())
    holder = Holder(plane.service.store, 600)
    holder.claim(1)
    expire_leases(plane.service.store)
    holder.renew()
    assert Holder(plane.service.store, 600).claim(1) == 0


def test_a_stage_takes_one_result(plane):
    job_id, store = plane.submit(scripted()), plane.service.store
    call = StageCall(stage="run", seconds=1)
    with store.write() as connection:
        row = stages.add(connection, job_id, call, 1, 64)
        stages.finish(connection, row, StageResult(stage="run"))
    with pytest.raises(sa.exc.NoResultFound), store.write() as connection:
        stages.finish(connection, row, StageResult(stage="run"))
    with pytest.raises(sa.exc.IntegrityError), store.write() as connection:
        stages.add(connection, job_id, call, 1, 64)


def test_one_idempotency_key_makes_one_job_even_in_a_race(plane):
    assert len(set(at_once(4, lambda _: plane.submit(scripted(), scripted(), idempotency_key="k")))) == 1
    assert plane.service.counts() == {"queued": 2}
    assert len(list(plane.settings.output.iterdir())) == 2
    with pytest.raises(ProblemError, match="different submission"):
        plane.submit(scripted(ref="other"), idempotency_key="k")


def test_pages_run_newest_first_and_are_not_shifted_by_new_tasks(plane):
    ids = [plane.submit(scripted(repository="odd" if number % 2 else "even")) for number in range(7)]
    first = plane.service.tasks(TaskFilter(repository="even"), limit=2)
    plane.submit(scripted(repository="even"))
    second = plane.service.tasks(TaskFilter(repository="even"), first.next_cursor, limit=2)
    assert [job.job_id for job in first.items + second.items] == ids[::-2]
    assert second.next_cursor is None
    assert plane.service.tasks(TaskFilter(status="error")).items == []


def test_odd_ids_and_cursors_are_refused_by_name(plane):
    job_id = plane.submit(scripted())
    assert plane.service.get(job_id[:6]).job_id == job_id
    for odd in ("", "%", job_id[:3], "a\0bcd", "zzzzzzzz", "\ud800abc"):
        with pytest.raises(ProblemError, match="no task"):
            plane.service.get(odd)
    for cursor in ("", "-1", "9" * 30, "²"):
        with pytest.raises(ProblemError, match="not a cursor"):
            plane.service.tasks(TaskFilter(), cursor)


def test_concurrent_edits_of_the_configuration_are_all_kept(plane):
    at_once(4, lambda index: plane.service.update_config(lambda stored: stored | {f"key{index}": index}))
    with pytest.raises(ValueError, match="max_running_tasks"):
        plane.service.update_config(lambda stored: stored | {"max_running_tasks": -1})
    assert plane.service.config() == {f"key{index}": index for index in range(4)}
