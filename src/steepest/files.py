"""Writing a file so that it is never seen half written, nor by anyone who could not read it."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_FULL = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the block ends without an error.

    A pipe, a device or an open descriptor such as /dev/stdout is written to where it stands.
    """
    old = status(path)
    target = Path(os.path.realpath(path))
    draft = target.parent / f".steepest-{os.urandom(6).hex()}.tmp"
    try:
        if old and (number := _descriptor(Path(path))) is not None:
            with open(number, "wb", closefd=False) as stream:
                yield stream
        elif old and not stat.S_ISREG(old.st_mode):
            with open(path, "wb") as stream:
                yield stream
        else:
            yield from _drafted(draft, target, old)
    except OSError as error:
        if error.filename == str(draft) or (error.errno in _FULL and not error.filename):
            error.filename = os.fspath(path)
        raise


def status(path: str | os.PathLike[str]) -> os.stat_result | None:
    """Return the status of a file, or None if there is none. A loop of links is an error."""
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _descriptor(path: Path) -> int | None:
    """Return the number of this process's open file that a path stands for, if it does."""
    if re.fullmatch(rf"/dev/fd|/proc/{os.getpid()}/fd", os.path.realpath(path.parent)):
        return int(path.name)
    return _descriptor(path.parent / path.readlink()) if path.is_symlink() else None


def _drafted(draft: Path, target: Path, old: os.stat_result | None) -> Iterator[BinaryIO]:
    mode = 0o600 if old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old and os.name == "posix":
                _inherit(file.fileno(), old)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """Give a file the owner, group and mode of another, as far as this user may."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    withheld = 0 if os.fstat(descriptor).st_gid == old.st_gid else stat.S_IRWXG
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode) & ~withheld)
