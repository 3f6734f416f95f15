"""Train runs on a Dask cluster. No disk is shared: files travel through the scheduler as they are made."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from deep_prototypes.errors import InputError, RunError
from deep_prototypes.progress import say
from deep_prototypes.runs.config import RunConfig
from deep_prototypes.runs.folder import Run
from deep_prototypes.runs.study import Study
from deep_prototypes.sweeps import mirror
from deep_prototypes.sweeps.execution import Outcome
from deep_prototypes.sweeps.worker import POLL_SECONDS, order_for, work
from deep_prototypes.wording import quantity

CONNECT_SECONDS = 10
WAIT_VARIABLE = "DEEP_PROTOTYPES_WORKER_WAIT"
GO_ON = "Its finished epochs are saved: run the same command again to go on."


class _Job:
    """A run's folder here, which follows the latest attempt to train it."""

    def __init__(self, study: Study, config: RunConfig, out: Path, submit: Callable[[], Any]) -> None:
        self.config, self.run, self.submit = config, Run.at(out, study.name, config), submit
        self.label = f"{study.name}/{config.head}/seed-{config.seed}"
        self.future, self.lock, self.attempt = submit(), ExitStack(), ""
        self.has_advanced = self.has_ended = False
        self.why: str | None = None

    def hear(self, attempt: str, kind: str, content: Any) -> None:
        try:
            if kind == "begin":
                self._begin(attempt)
            elif attempt != self.attempt:
                return
            elif kind == "changes":
                self._save(content)
            else:
                self.end(content)
        except RunError as error:
            self.end(str(error))

    def _begin(self, attempt: str) -> None:
        from distributed import Queue

        if not self.attempt:
            self.lock.enter_context(self.run.locked())
        say(f"{self.label}: {'moved to another' if self.attempt else 'sent to a'} worker")
        self.attempt = attempt
        needed = (path for path in self.run.path.iterdir() if not path.name.startswith((".", "epoch-")))
        with closing(Queue(attempt, self.future.client)) as reply:
            reply.put(mirror.contents(needed))

    def _save(self, changes: mirror.Changes) -> None:
        mirror.apply(changes, self.run.path)
        if saved := [name for name, content in changes.items() if content and name.startswith("checkpoint-")]:
            self.has_advanced = True
            epoch = int(Path(max(saved)).stem.removeprefix("checkpoint-"))
            say(f"{self.label}: epoch {epoch}/{self.config.epochs} is saved here")

    def check_on_task(self) -> None:
        """Dask gives a task up once a few workers have died with it. We do so only if it got no further."""
        from distributed import KilledWorker

        if self.future.status == "cancelled":
            self.end("The scheduler cancelled it.")
        elif self.future.status == "error":
            error = self.future.exception()
            if isinstance(error, KilledWorker) and self.has_advanced:
                self.future, self.has_advanced = self.submit(), False
            else:
                self.end(f"{type(error).__name__}: {error}")

    def end(self, why: str | None) -> None:
        self.has_ended, self.why = True, why
        self.future.release()
        self.lock.close()


class _Workers:
    """Says how many there are. The first may queue for hours, but once all have gone the wait is short."""

    def __init__(self, client: Any, wait: float) -> None:
        self.client, self.wait, self.count, self.deadline = client, wait, -1, math.inf

    def have_left(self) -> bool:
        before, self.count = self.count, len(self.client.nthreads())
        if self.count != before:
            if self.count:
                self.deadline = math.inf
                say(f"Connected: {quantity(self.count, 'worker')}")
            elif before > 0:
                self.deadline = time.monotonic() + self.wait
                say(f"No worker is left. Waiting {self.wait:g} s for another.")
            else:
                say("No worker is connected yet. Waiting for one; Ctrl-C stops.")
        return time.monotonic() > self.deadline


def _worker_wait() -> float:
    try:
        return float(os.environ.get(WAIT_VARIABLE) or 60)
    except ValueError:
        raise InputError(f"{WAIT_VARIABLE} must be a number of seconds, or inf.") from None


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError('--cluster needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the one that `dask scheduler` prints."
        ) from None


def _follow(jobs: list[_Job], inbox: Any, workers: _Workers) -> None:
    try:
        have_left = workers.have_left()
        messages = inbox.get(batch=True)
        for job in jobs:
            for task, *message in messages:
                if task == job.future.key and not job.has_ended:
                    job.hear(*message)
            if not job.has_ended:
                job.check_on_task()
        why = f"No worker is left. {GO_ON}" if have_left else None
    except OSError as error:
        why = f"The scheduler no longer answers ({error}). {GO_ON}"
    for job in jobs:
        if why and not job.has_ended:
            job.end(why)


def run_on_cluster(study: Study, configs: list[RunConfig], out: Path, address: str) -> Iterator[Outcome]:
    """When a worker dies, another takes its run up from the last epoch that came back."""
    wait = _worker_wait()
    with _connect(address) as client, ExitStack() as locks:
        from distributed import Queue

        inbox, workers = Queue(client=client), _Workers(client, wait)
        paths = {config.data_path for config in configs}
        data = {path: client.submit(dict, mirror.contents([path] if path else [])) for path in paths}
        jobs: list[_Job] = []
        for config in configs:
            arguments = (order_for(study, config), data[config.data_path], inbox.name)
            submit = partial(client.submit, work, *arguments, pure=False, priority=-len(jobs))
            jobs.append(_Job(study, config, out, submit))
            locks.enter_context(jobs[-1].lock)
        while jobs:
            time.sleep(POLL_SECONDS)
            _follow(jobs, inbox, workers)
            for job in [job for job in jobs if job.has_ended]:
                jobs.remove(job)
                say(f"{job.label}: {'failed' if job.why else 'finished'}")
                yield job.config, job.why
