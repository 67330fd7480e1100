"""The Celery side: the app, and one chord per layer whose members are execute@tier, then review@review.

A chord is opened when its first member is sent, and the others join it later. That lets a member start as soon
as its own dependencies are done, and keeps a job of thousands of subtasks out of the broker's memory.
"""

import logging
import ssl
from collections.abc import Sequence
from typing import Any

from celery import Celery, Signature, chain
from redis.exceptions import ClusterCrossSlotError, ClusterDownError

from tierwork.config.errors import TierworkError
from tierwork.config.schema import FORGE, QUEUES
from tierwork.orchestrator.engine.forge_queue import Due
from tierwork.orchestrator.model.states import FINAL, PLAN, PREFLIGHT
from tierwork.orchestrator.store.transactions import Dispatch

log = logging.getLogger(__name__)
_STEP_TASKS = {PLAN: "tierwork.plan", PREFLIGHT: "tierwork.preflight", FINAL: "tierwork.final_checks"}
_REDIS = {
    "socket_timeout": 2,  # without timeouts, a frozen Redis blocks for minutes
    "socket_connect_timeout": 2,
    "max_retries": 0,  # a sender does not hold its slot until Redis is back
    "ack_emulation": False,
}


def make_app(broker_url: str | None) -> Celery:
    """With no broker, an app that lives in this process's memory."""
    app = Celery(
        "tierwork", broker=broker_url or "memory://localhost", backend=broker_url or "cache+memory://", fixups=[]
    )
    app.conf.update(
        accept_content=["json"],
        result_accept_content=["json"],
        broker_channel_error_retry=True,  # a Redis whose disk or memory is full answers with errors
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options=_REDIS if broker_url else {"polling_interval": 0.005},
        redis_socket_timeout=2,
        redis_socket_connect_timeout=2,
        result_backend_always_retry=True,
        result_backend_max_retries=3,
        result_chord_expires=30 * 86_400,
        task_acks_late=False,  # the lease covers a death, not redelivery
        task_default_queue="review",
        task_publish_retry_policy={"max_retries": 1},  # the sweeper sends what could not be sent
        worker_disable_prefetch=bool(broker_url),
        worker_enable_remote_control=bool(broker_url),
        worker_prefetch_multiplier=1,
        worker_send_task_events=bool(broker_url),
    )
    if broker_url and broker_url.startswith("rediss://") and "ssl_cert_reqs" not in broker_url:
        # kombu would otherwise accept any certificate.
        app.conf.broker_use_ssl = app.conf.redis_backend_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    return app


class ClusterModeError(TierworkError):
    def __init__(self, address: str) -> None:
        advice = "Set broker_url to a Redis with cluster mode off, or unset it and use `tierwork up` or `tierwork run`."
        super().__init__("broker", f"The Redis at {address} is in cluster mode, which Celery cannot use. {advice}")


class Canvas:
    def __init__(self, broker_url: str | None) -> None:
        self.app = make_app(broker_url)

    def check(self) -> None:
        """Raises `TierworkError` within seconds if the broker cannot be used."""
        with self.app.connection_for_write() as connection:
            try:
                connection.ensure_connection(max_retries=0)
                # Workers read all queues in one command, which a cluster refuses. Asking with INFO takes more rights.
                connection.default_channel.client.exists(*QUEUES)
            except Exception as error:  # kombu passes on whatever its transport raised
                where, cause = connection.as_uri().partition("?")[0], str(error).rstrip(".")
                # With a database other than 0, a cluster already refuses SELECT, and that error has no code.
                if isinstance(error, ClusterCrossSlotError | ClusterDownError) or "in cluster mode" in cause:
                    raise ClusterModeError(where) from error
                advice = "Start it, or fix broker_url. With that unset, `tierwork run` needs no broker."
                raise TierworkError("broker", f"Cannot reach the broker at {where}: {cause}. {advice}") from error

    def publish(self, dispatches: Sequence[Dispatch]) -> None:
        """Never raises: what the broker does not take stays queued in SQL, and the sweeper sends it again."""
        try:
            for dispatch in dispatches:
                if dispatch.subtask in _STEP_TASKS:
                    self._task(_STEP_TASKS[dispatch.subtask], dispatch.queue, job=dispatch.job).apply_async()
                else:
                    self._send_member(dispatch)
        except Exception as error:
            log.warning("The broker did not take a message: %s", error)

    def publish_forge_work(self, work: Sequence[Due]) -> None:
        """What the broker does not take is sent again once the queue is empty."""
        for due in work:
            if due.ticket:
                self._task("tierwork.ticket", FORGE, repo=due.repo, ticket=due.ticket, issue=due.issue).apply_async()
            else:
                self._task("tierwork.poll", FORGE, repo=due.repo).apply_async()

    def member(self, dispatch: Dispatch) -> Signature:
        """What is left to do for this subtask."""
        ids = {"job": dispatch.job, "subtask": dispatch.subtask, "tier": dispatch.tier, "attempt": dispatch.attempt}
        review = self._task("tierwork.review", "review", **ids)
        if dispatch.queue == "review":
            return review
        return chain(self._task("tierwork.execute", dispatch.queue, **ids), review, app=self.app)

    def _send_member(self, dispatch: Dispatch) -> None:
        chord_id = f"{dispatch.job}-layer-{dispatch.layer}"
        callback = self._task("tierwork.close_layer", "review", job=dispatch.job, layer=dispatch.layer)
        callback.set(task_id=f"{chord_id}-close")
        callback["chord_size"] = dispatch.layer_size
        if dispatch.opens_chord:
            # The callback reads results from SQL, so the backend needs the members' number, not their ids.
            self.app.backend.apply_chord((chord_id, []), callback)
            self.app.backend.set_chord_size(chord_id, dispatch.layer_size)
        # A chord counts by task id, so a member that is sent again must keep its id.
        slot = {"task_id": f"{dispatch.job}-{dispatch.position}", "group_index": dispatch.position}
        self.member(dispatch).apply_async(group_id=chord_id, chord=callback, **slot)

    def _task(self, name: str, queue: str, **ids: Any) -> Signature:
        """Its result goes to Flower and to its chord, but is not stored: the record is in SQL."""
        return self.app.signature(name, kwargs=ids, queue=queue, immutable=True, ignore_result=True)

    def is_empty(self, queue: str) -> bool:
        with self.app.pool.acquire(block=True) as connection:
            connection.ensure_connection(max_retries=0)
            return bool(connection.default_channel.queue_declare(queue).message_count == 0)
