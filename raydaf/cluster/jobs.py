"""Ray Jobs: send a command to a cluster, and watch it."""

import io
import logging
import shlex
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

import raydaf
from raydaf.cluster.embedded import ALWAYS, defaults, environment
from raydaf.errors import InputError, RaydafError

RESULT_MARK = "| "  # a job has one log for both of its streams, so each line of standard output starts with this
TITLE_KEY = "raydaf"
POLL_SECONDS = 2


@dataclass(frozen=True)
class JobState:
    id: str
    title: str
    status: str  # pending, running, succeeded, failed or stopped
    started: datetime
    exit_code: int | None  # None until the job has ended

    def __str__(self) -> str:
        return f"{self.id}  {self.status:9}  {self.started.astimezone():%Y-%m-%d %H:%M}  {self.title}"


class Jobs:
    """The jobs of the cluster whose dashboard is at `address`. Ray reads the token from its own variables."""

    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")):
            raise InputError(f"--address must be that of the cluster's dashboard, such as http://HOST:8265: {address}")
        self.address = address
        # Ray would prefer RAY_ADDRESS to the address that it is given.
        with defaults(ALWAYS), environment({"RAY_API_SERVER_ADDRESS": address}):
            from ray.job_submission import JobSubmissionClient

            for name in ("dashboard_sdk", "job.sdk"):
                logging.getLogger(f"ray.dashboard.modules.{name}").setLevel(logging.WARNING)
            with self._explaining(InputError):
                self._client = JobSubmissionClient(address)

    def start(self, arguments: Sequence[str], files: Path, title: str) -> JobState:
        """Run this raydaf with these arguments, in a copy of the folder `files`."""
        with self._explaining():
            name = self._client.submit_job(
                submission_id=f"raydaf-{uuid.uuid4().hex[:8]}",
                entrypoint=shlex.join(["python", "-m", "raydaf", *arguments]),
                runtime_env={"py_modules": [raydaf], "excludes": ["__pycache__"]}
                | ({"working_dir": str(files)} if any(files.iterdir()) else {}),
                metadata={TITLE_KEY: title},
            )
        return self.state(name)

    def all(self) -> list[JobState]:
        with self._explaining():
            own = [_state(job) for job in self._client.list_jobs() if TITLE_KEY in (job.metadata or {})]
        return sorted(own, key=lambda job: job.started)

    def state(self, name: str) -> JobState:
        for job in self.all():
            if job.id == name:
                return job
        raise InputError(f"The cluster at {self.address} has no job {name}. `raydaf job show` lists its jobs.")

    def follow(self, name: str) -> JobState:
        """Print the job's output, from its start to its end."""
        self.state(name)
        try:
            with self._explaining():
                self._print_log(name)
        except KeyboardInterrupt:
            raise RaydafError(f"The job goes on. {self.hint(name)}") from None
        job = self.state(name)
        with self._explaining():
            details = self._client.get_job_info(name)
        if job.status == "failed" and details.driver_exit_code is None:
            raise RaydafError(f"The cluster could not run {name}: {details.message}")
        return job

    def stop(self, name: str) -> None:
        """Ask the job to stop. Its finished trials are kept."""
        self.state(name)
        with self._explaining():
            self._client.stop_job(name)

    def hint(self, name: str) -> str:
        return f"Use `raydaf job show|follow|stop {name} --address {self.address}`."

    def _print_log(self, name: str) -> None:
        """By polling: Ray's stream needs an event loop, and a notebook has one running already."""
        shown, ended = 0, False
        while not ended:
            time.sleep(POLL_SECONDS)
            ended = self._client.get_job_status(name).is_terminal()
            *lines, _ = self._client.get_job_logs(name).split("\n")
            for line in lines[shown:]:
                stream = sys.stdout if line.startswith(RESULT_MARK) else sys.stderr
                print(line.removeprefix(RESULT_MARK), file=stream, flush=True)
            shown = max(shown, len(lines))

    @contextmanager
    def _explaining(self, kind: type[RaydafError] = RaydafError) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError as error:
            raise InputError(
                f"The cluster at {self.address} needs its token, and got none or another. "
                "Set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN_PATH to a file that holds the token."
            ) from error
        except (OSError, RuntimeError) as error:
            raise kind(f"Cannot use Ray Jobs at {self.address}: {error}") from error


def _state(job: Any) -> JobState:
    code = None
    if job.status.is_terminal():
        code = 0 if job.status == "SUCCEEDED" else max(job.driver_exit_code or 1, 1)
    started = datetime.fromtimestamp(job.start_time / 1000, UTC)
    return JobState(job.submission_id, job.metadata[TITLE_KEY], job.status.value.lower(), started, code)


class _Marked(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._rest = stream, ""

    def write(self, text: str) -> int:
        *lines, self._rest = (self._rest + text).split("\n")
        print("".join(f"{RESULT_MARK}{line}\n" for line in lines), end="", file=self._stream, flush=True)
        return len(text)


@contextmanager
def marked_results() -> Iterator[None]:
    """For the job's side, so that `Jobs.follow` can tell results from progress."""
    with redirect_stdout(_Marked(sys.stdout)):
        yield
