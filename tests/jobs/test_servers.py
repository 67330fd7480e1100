"""PostgreSQL and Redis as hosting services offer them: behind a pooler, read-only for a while, or as a cluster."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import redis
from support.model import write
from support.processes import PgBouncer, free_port, until
from support.records import Records, open_store
from support.user import subtask

from tierwork.orchestrator.engine.canvas import Canvas, ClusterModeError

pytestmark = pytest.mark.slow

IDLE_LIMIT = "SHOW idle_in_transaction_session_timeout"


@pytest.fixture
def pgbouncer(postgres):
    pooler = PgBouncer(postgres)
    yield pooler
    pooler.stop()


def test_a_fleet_sets_up_its_database_and_finishes_a_job_behind_pgbouncer(user, model, postgres, pgbouncer):
    user.use_fleet(pgbouncer.url(postgres.new_database()))
    user.worker("planner,review")
    user.worker("low,medium,high")
    for id in "abc":
        model.script(id, write(f"{id}.txt"))

    job = user.run(subtask("a"), subtask("b"), subtask("c", deps=["a", "b"]))

    assert set(user.delivered(job)) == {"README.md", "a.txt", "b.txt", "c.txt"}
    assert [len(job.attempts(id)) for id in "abc"] == [1, 1, 1]


def test_the_idle_limit_holds_in_each_transaction_and_is_not_left_to_other_clients(postgres, pgbouncer):
    url = pgbouncer.url(postgres.new_database())
    store = open_store(url)

    with psycopg.connect(url) as other:
        assert other.execute(IDLE_LIMIT).fetchone() == ("0",)
        # The other client now holds the session that the store has used so far.
        assert store.run(lambda tx: tx.connection().exec_driver_sql(IDLE_LIMIT).scalar(), write=True) == "20s"
    store.engine.dispose()


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "behind PgBouncer"])
def test_a_write_waits_until_a_read_only_database_is_writable_again(postgres, request, monkeypatch, caplog, pooled):
    url = postgres.new_database()
    server, _, name = url.rpartition("/")
    records = Records(request.getfixturevalue("pgbouncer").url(url) if pooled else url, monkeypatch)
    records.submit("A")
    lease = records.claim("A")

    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin, ThreadPoolExecutor() as pool:
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        admin.execute("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s", [name])
        records.store.retry_seconds = 20
        review = pool.submit(records.submit_for_review, lease)
        until(lambda: "read-only transaction" in caplog.text)
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")

        records.accept(review.result())

    assert records.states["A"] == "done"
    records.store.engine.dispose()


@pytest.fixture
def cluster(user):
    """One node, which has no slots yet."""
    user.use_fleet(None, "--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    with redis.Redis.from_url(user.redis.url) as client:
        yield client


def test_each_command_refuses_a_redis_cluster(user, cluster):
    cluster.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
    until(lambda: cluster.execute_command("CLUSTER INFO")["cluster_state"] == "ok")

    for command in (["worker"], ["submit", *user.flags(subtask("A"))], ["up"]):
        assert "to a Redis with cluster mode off" in user(*command).error
    (broker,) = (check for check in user("doctor")["checks"] if check["name"] == "broker")
    assert not broker["ok"]
    assert "to a Redis with cluster mode off" in broker["detail"]
    assert not user("status")["jobs"]


@pytest.mark.parametrize("database", [0, 1])
def test_a_cluster_is_recognised_without_slots_or_the_right_to_ask(user, cluster, database):
    cluster.execute_command("ACL", "SETUSER", "default", "-@dangerous")

    with pytest.raises(ClusterModeError):
        Canvas(f"redis://127.0.0.1:{user.redis.port}/{database}").check()
