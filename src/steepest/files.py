"""Writing a file so that it is never seen half written."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_FULL = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the block ends without an error."""
    target = Path(path).resolve()
    draft = target.parent / f".steepest-{os.urandom(6).hex()}.tmp"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device is written to; renaming over it would destroy it.
            with open(path, "wb") as stream:
                yield stream
        else:
            yield from _drafted(draft, target)
    except OSError as error:
        if error.filename == str(draft) or (error.errno in _FULL and not error.filename):
            error.filename = os.fspath(path)
        raise


def _drafted(draft: Path, target: Path) -> Iterator[BinaryIO]:
    try:
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
