"""A real fleet, and the things that go wrong with one."""

import shutil
import signal
import threading
import time
from collections import Counter

from sqlalchemy import select
from support.processes import until

from tierwork.orchestrator.store.tables import Call, Subtask

WORKERS = 3


class Havoc:
    def __init__(self, user, store, dice, postgres, disk):
        self.user, self.store, self.dice, self.postgres, self.disk = user, store, dice, postgres, disk
        self.faults = Counter()
        self.in_flight = {}  # the calls that a worker had open when it was killed or frozen, each with its job
        self.workers, self._machines = [], {}
        for number in range(WORKERS):
            (machine := user.folder / "disk" / str(number)).mkdir()
            self._start_worker(machine)
        self._drained, self._thaws, self._deck = [], {}, []

    def kinds(self):
        kinds = [self.kill_worker, self.kill_worker, self.freeze_worker, self.restart_worker]
        kinds += [self.restart_redis, self.wipe_redis, self.freeze_redis, self.restart_database]
        return [*kinds, self.fill_disk, self.use_up_inodes] if self.disk else kinds

    def strike(self):
        """Deals from a shuffled deck, so that even a short run meets every kind."""
        if not self._deck:
            self._deck = self.kinds()
            self.dice.shuffle(self._deck)
        fault = self._deck.pop()
        # A worker needs its servers and its disk to start. The newest may still be starting while another is struck.
        started = self.workers[:-1] if fault.__name__.endswith("worker") else self.workers
        until(lambda: all(" serves " in worker.stderr or worker.code is not None for worker in started))
        fault()
        self.faults[fault.__name__] += 1

    def kill_worker(self):
        worker = self._take()
        worker.kill()
        self._note_calls(worker)
        self._start_worker(self._machines[worker])

    def freeze_worker(self):
        """Sometimes for less than its leases last, and sometimes for more."""
        worker = self._take()
        worker.signal(signal.SIGSTOP)
        self._note_calls(worker)
        self._thaws[worker] = threading.Timer(self.dice.choice([1, 5]), worker.signal, [signal.SIGCONT])
        self._thaws[worker].start()
        self.workers.append(worker)

    def restart_worker(self):
        worker = self._take()
        worker.signal(signal.SIGTERM)
        self._drained.append(worker)
        self._start_worker(self._machines[worker])

    def restart_redis(self):
        self.user.redis.stop()
        time.sleep(self.dice.uniform(0, 0.5))
        self.user.redis.start()

    def wipe_redis(self):
        self.user.redis.stop()
        for path in self.user.folder.glob("appendonly*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.user.redis.start()

    def freeze_redis(self):
        """Sometimes for longer than the sockets' timeouts."""
        self.user.redis.process.send_signal(signal.SIGSTOP)
        time.sleep(self.dice.choice([0.3, 0.3, 2.5]))
        self.user.redis.process.send_signal(signal.SIGCONT)

    def restart_database(self):
        if self.postgres:
            self.postgres.stop()
            self.postgres.start()
            return
        # SQLite has no server. All who have it open go without closing it, and the next one recovers it from its log.
        self.store.engine.dispose()
        killed, self.workers = self.workers, []
        for worker in killed:
            assert worker.code is None, f"a worker ended by itself:\n{worker.stderr[-3000:]}"
            worker.kill()
        for worker in killed:
            self._note_calls(worker)
            self._start_worker(self._machines[worker])

    def fill_disk(self):
        self._keep_full("space")

    def use_up_inodes(self):
        self._keep_full("inodes")

    def check_workers(self):
        for worker in self.workers:
            assert worker.code is None, f"a worker ended by itself:\n{worker.stderr[-3000:]}"
        for worker in self._drained:
            assert worker.wait().code == 0, worker.stderr[-3000:]
        for command in self.user.commands:
            assert "\nTraceback" not in command.stderr, command.stderr[command.stderr.find("\nTraceback") :][:3000]

    def _start_worker(self, machine):
        """It inherits the folders of the one that it replaces."""
        worker = self.user.start("worker", "--concurrency", 4, TIERWORK_HOME=f"{machine}/home", TMPDIR=str(machine))
        self._machines[worker] = machine
        self.workers.append(worker)

    def _keep_full(self, what):
        """Also takes the room that the workers make, so that some work does not fit on its second try either."""
        for _ in range(self.dice.choice([2, 2, 12])):
            self.disk.fill(what)
            time.sleep(0.1)
        self.disk.clear()

    def _take(self):
        """One of the two that have had the longest peace, awake."""
        worker = self.workers.pop(self.dice.randrange(2))
        assert worker.code is None, f"a worker ended by itself:\n{worker.stderr[-3000:]}"
        if thaw := self._thaws.pop(worker, None):
            thaw.join()
        return worker

    def _note_calls(self, worker):
        time.sleep(0.05)  # for a commit that was already on its way
        its_own = (
            Subtask.job_id == Call.job_id,
            Subtask.id == Call.subtask_id,
            Subtask.worker.contains(f"-{worker.pid}@"),
        )
        found = select(Call.id, Call.job_id).where(Call.state == "open", *its_own)
        self.in_flight.update(self.store.run(lambda tx: tx.execute(found).all(), write=False))
