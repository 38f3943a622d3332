from tests.support.scripting import scripted, write_result

ROUNDS = [f"run-{number}-0" for number in range(1, 13)]


def test_a_long_task_keeps_one_checkpoint_and_goes_on_from_it(plane):
    first = plane.replica([ROUNDS[-2]])
    job_id = plane.submit(scripted(*ROUNDS))
    plane.running(job_id, ROUNDS[-2])
    first.close()
    with plane.service.store.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM checkpoints").scalar() == 1
        if connection.dialect.name == "postgresql":
            counts = connection.exec_driver_sql("SELECT count(*) FROM checkpoint_blobs GROUP BY channel")
            assert set(counts.scalars()) == {1}
    write_result(first.executor.launches(ROUNDS[-2])[0])
    plane.replica()
    assert plane.ended(job_id).result["warnings"] == ["init-1-0", *ROUNDS]
