"""Where work runs: in this process, or on a Ray cluster that is only started once it is needed."""

import os
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from joblib import Parallel, delayed

from raydaf.cluster.allotment import allotted_cpus
from raydaf.cluster.embedded import connected, connection
from raydaf.cluster.resources import Node, Share
from raydaf.errors import RaydafError
from raydaf.features.hardware import Hardware, local_gpus, local_hardware, threads
from raydaf.search.job import Workload
from raydaf.search.schedule import Schedule
from raydaf.storage import Folder

WORKER_START_SECONDS = 2

type Call = tuple[Callable[..., Any], *tuple[Any, ...]]


class InProcess:
    """Runs everything here. `Cluster` has the same methods, with references in place of shared values."""

    def nodes(self) -> Sequence[Node]:
        return [Node(allotted_cpus(), local_gpus())]

    def hardware(self, gpu: bool) -> Hardware:
        return local_hardware(gpu)

    def share(self, value: Any) -> Any:
        return value

    def compute(self, call: Call) -> Any:
        """The call's result, as a shared value."""
        with threads(1):
            return call[0](*call[1:])

    def wait(self, values: Sequence[Any]) -> None:
        """Until `compute` has made these."""

    def stream[K](self, calls: Iterable[tuple[K, Call]], share: Share) -> Iterator[tuple[K, Any]]:
        """Each call's result with its key, in any order. As on a cluster, each call has its own few threads."""
        slots = 1 if share.gpus else share.slots(self.nodes())
        work = (delayed(lambda key, call: (key, call[0](*call[1:])))(*pair) for pair in calls)
        with threads(share.cpus):
            yield from Parallel(slots, backend="threading", return_as="generator")(work)


class Cluster(InProcess):
    def __init__(self, address: str | None, dashboard: bool = True) -> None:
        wanted = address or os.environ.get("RAY_ADDRESS") or "local"
        self.address = wanted if wanted != "local" else "auto" if connected() else None
        self._dashboard, self._stack, self._seconds_here = dashboard, ExitStack(), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, frames: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt | RaydafError):
            traceback.clear_frames(frames)  # A notebook keeps them, and with them this cluster's objects.
        self._stack.close()

    @cached_property
    def scratch(self) -> Path:
        return self._stack.enter_context(connection(self.address, self._dashboard))

    @property
    def _remote(self) -> Any:
        """Ray must not be imported before the connection has set its environment."""
        self.scratch  # noqa: B018
        from raydaf.cluster import remote

        return remote

    def nodes(self) -> Sequence[Node]:
        return self._remote.possible_nodes() if self.address else super().nodes()

    def hardware(self, gpu: bool) -> Hardware:
        return self._remote.worker_hardware(gpu) if self.address else super().hardware(gpu)

    def check_shared(self, folder: Folder) -> None:
        if self.address:
            self._remote.check_shared(folder)

    def share(self, value: Any) -> Any:
        return self._remote.share(value)

    def compute(self, call: Call) -> Any:
        """A worker must first import torch, so a private cluster starts none until the work is worth that."""
        remote = self._remote
        # On a machine with GPUs, an optimiser would open one of them here.
        if self.address or local_gpus() or self._seconds_here > WORKER_START_SECONDS:
            return remote.submit(call, Share())
        began = time.monotonic()
        result = super().compute(tuple(map(remote.resolve, call)))
        self._seconds_here += time.monotonic() - began
        return remote.share(result)

    def wait(self, values: Sequence[Any]) -> None:
        self._remote.wait(values)

    def stream[K](self, calls: Iterable[tuple[K, Call]], share: Share) -> Iterator[tuple[K, Any]]:
        stream = self._remote.stream_on_gpus if share.gpus else self._remote.stream
        yield from stream(calls, share, share.slots(self.nodes()))

    def search(
        self, schedule: Schedule, workloads: dict[str, Workload], share: Share, finetune: bool, out: Folder
    ) -> None:
        scratch = self.scratch
        from raydaf.cluster.groups import TrainSetup
        from raydaf.cluster.tuning import run_tuner

        train = TrainSetup(share, scratch, out, one_machine=not self.address) if finetune else None
        try:
            run_tuner(schedule, workloads, share, share.slots(self.nodes()), scratch, train)
        finally:
            if train:
                train.storage.remove()
