"""The disk's rate, and a cap on memory that the system's cache counts against."""

import contextlib
import mmap
import os
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.system import BenchError

MEBIBYTE = 1 << 20
PATTERNS = [(8, 2), (4, 16), (2, 32)]  # readers, and the mebibytes of a read


def read_rate(path: Path, readers: int, size: int, seconds: float) -> float:
    """Direct reads from random places."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    places = max(path.stat().st_size // size, 1)
    rooms = [mmap.mmap(-1, size, mmap.MAP_PRIVATE) for _ in range(readers)]
    for room in rooms:
        room.madvise(mmap.MADV_HUGEPAGE)
        room.write(bytes(size))
    start = time.monotonic()

    def read(room: mmap.mmap) -> int:
        done = 0
        while time.monotonic() < start + seconds:
            done += os.preadv(descriptor, [room], random.randrange(places) * size)
        return done

    with ThreadPoolExecutor(readers) as pool:
        total = sum(pool.map(read, rooms))
    os.close(descriptor)
    return total / (time.monotonic() - start)


def best_read_rate(path: Path, seconds: float) -> float:
    return max(read_rate(path, readers, size * MEBIBYTE, seconds) for readers, size in PATTERNS)


def forget(path: Path) -> None:
    """Pages that are cached already would count against another cgroup."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def own_memory_cgroup() -> tuple[Path, str]:
    """Its folder, and the name of the file that holds a limit."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {controllers: path for _, controllers, path in lines}
    if "memory" in paths:
        return Path("/sys/fs/cgroup/memory" + paths["memory"]), "memory.limit_in_bytes"
    return Path("/sys/fs/cgroup" + paths[""]), "memory.max"


@contextlib.contextmanager
def memory_cap(limit: int) -> Iterator[list[str]]:
    """Lends the words that run a command in a new cgroup below this process's own."""
    parent, limit_file = own_memory_cgroup()
    group = parent / f"saker-bench-{os.getpid()}"
    try:
        group.mkdir()
        (group / limit_file).write_text(str(limit))
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]
    except PermissionError as error:
        raise BenchError(f"cannot cap memory in {parent}: {error.strerror}") from error
    finally:
        with contextlib.suppress(FileNotFoundError):
            group.rmdir()
