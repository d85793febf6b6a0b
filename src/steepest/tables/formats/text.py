"""Text files, perhaps compressed, as chunks of whole UTF-8 lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, TypeVar

from steepest.tables.formats.sheet import BATCH_BYTES
from steepest.tables.limits import MAX_LINE_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Member = TypeVar("Member")

# Every guess is made from the first chunk, which is parsed the slow way; so it is a short one.
HEAD_BYTES = 1 << 20
# Each column of a batch costs some Python. With so few lines in 64 KB, longer batches repay it.
FEW_LINES, LONGER = 16, 3

# A table has too few words to tell code pages apart: given the choice, the detector takes "Café"
# for Russian, and not in every file alike. So the others need --encoding.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def _from_zip(stream: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stream)
    files = {each.filename: each for each in archive.infolist() if not each.is_dir()}
    return archive.open(_only(files))


def _from_tar(stream: IO[bytes]) -> IO[bytes] | None:
    archive = tarfile.TarFile(fileobj=stream)
    return archive.extractfile(_only({each.name: each for each in archive if each.isfile()}))


def _only(files: dict[str, Member]) -> Member:
    """Return an archive's one file, not counting those that macOS adds."""
    own = [file for name, file in files.items() if not re.search(r"(^|/)(\._|\.DS_Store$)", name)]
    if len(own) != 1:
        raise OSError(f"it holds {len(own)} files, not one")
    return own[0]


# How each kind starts, and what opens it. A tar archive comes last: it lies within the others.
WRAPPINGS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
    rb"PK\x03\x04": _from_zip,
    rb".{257}ustar(  )?\0": _from_tar,
}
DAMAGED = (lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error, zstd.ZstdError)


@contextmanager
def open_text(path: str, name: str, encoding: str | None) -> Iterator[tuple[Iterator[bytes], str]]:
    """Yield the chunks of a file, or of standard input for "-", and the encoding it is read in."""
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        with _readable(name):
            stream = _peekable(stream, stack)
            head = stream.peek()
            for magic, unpack in WRAPPINGS.items():
                if re.match(magic, head, re.DOTALL):
                    stream = _peekable(stack.enter_context(unpack(stream)), stack)
                    head = stream.peek()
        encoding = codecs.lookup(encoding or _guessed_encoding(head)).name
        encoding = encoding.replace("ascii", "utf-8")  # the rest may not be
        if encoding != "utf-8" or b"\n" not in head:
            stream = io.TextIOWrapper(stream, encoding)
            stack.callback(stream.detach)
        yield _chunks(stream, name), encoding


def decode(chunk: bytes, name: str, first_line: int) -> str:
    """Return a chunk as text, or say on which line it stops being UTF-8."""
    try:
        return chunk.decode()
    except UnicodeDecodeError as error:
        line = first_line + chunk.count(b"\n", 0, error.start)
        raise _wrong_encoding(f"{name}, line {line},", error) from None


def _guessed_encoding(head: bytes) -> str:
    if head.isascii() and b"\0" not in head:  # loading the detector takes a tenth of a short run
        return "ascii"
    import chardet

    guess = chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=ENCODINGS)
    return guess["encoding"] or "utf-8"


def _peekable(stream: Any, stack: ExitStack) -> io.BufferedReader:
    reader = io.BufferedReader(stream, HEAD_BYTES)
    stack.callback(reader.detach)  # closing it would close standard input too
    return reader


def _chunks(stream: IO[Any], name: str) -> Iterator[bytes]:
    def take(read: Callable[[int], bytes | str], size: int) -> bytes:
        data = read(size)
        return data.encode() if isinstance(data, str) else data

    size = HEAD_BYTES
    with _readable(name):
        while chunk := take(stream.read, size):
            rest = [take(stream.readline, MAX_LINE_BYTES)]
            if len(rest[0]) >= MAX_LINE_BYTES:
                raise ValueError(
                    f"{name} has a line beyond the limit of {MAX_LINE_BYTES >> 20} MB."
                )
            # A quoted cell may hold line breaks. A stray quote never closes, so give up in time.
            quotes, room = rest[0].count(b'"') + (b'"' in chunk and chunk.count(b'"')), HEAD_BYTES
            while quotes % 2 and room > 0 and rest[-1]:
                rest.append(take(stream.readline, MAX_LINE_BYTES))
                quotes, room = quotes + rest[-1].count(b'"'), room - len(rest[-1])
            yield b"".join([chunk.removeprefix(codecs.BOM_UTF8), *rest])
            size = BATCH_BYTES * (LONGER if chunk.count(b"\n", 0, 1 << 16) < FEW_LINES else 1)


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise _wrong_encoding(name, error) from None
    except (EOFError, OSError, RuntimeError, *DAMAGED) as error:
        raise ValueError(f"{name} cannot be read: {error}.") from None


def _wrong_encoding(place: str, error: UnicodeDecodeError) -> ValueError:
    return ValueError(
        f"{place} is not {error.encoding} text. If this is a text file, name its encoding, "
        "as in --encoding cp1252."
    )
