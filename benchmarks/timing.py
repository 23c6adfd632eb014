"""Clocks, a memory gauge, and the lines that the comparisons print."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil


def seconds(work, *arguments, repeats=1, **options):
    """The shortest of some runs."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work(*arguments, **options)
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return min(times)


def python(*arguments, prefix=()):
    """Run Python to its end, and return what it wrote."""
    done = subprocess.run([*prefix, sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done


def raydaf(*arguments, prefix=()):
    return python("-m", "raydaf", *arguments, prefix=prefix)


def watch_memory(*arguments):
    """Run raydaf, and yield the bytes that its processes hold twice a second. Shared pages count once."""
    with ThreadPoolExecutor(1) as thread:
        command = thread.submit(raydaf, *arguments)
        while not command.done():
            total = 0
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss
            yield total
            time.sleep(0.5)
    command.result()


def ratio(work, own, peer, unit="s"):
    return f"{work}: raydaf {own:,.2f} {unit}, peer {peer:,.2f} {unit}, {peer / own:.2f}x"
