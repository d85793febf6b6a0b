"""Terms of which a row has a few columns among many: the words of a text, and LIBSVM's pairs."""

import re
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
import polars as pl

from steepest.tables.columns.notation import SPARSE, TEXT, Notation
from steepest.tables.columns.survey import Counts, Tally
from steepest.tables.limits import MAX_INDEX
from steepest.tables.terms.base import Base, Part, Typed
from steepest.tables.terms.levels import RARE_ROWS, RARE_SHARE
from steepest.types import Array

WORD = r"[\p{L}\p{N}]+"
_WORD_IN_PYTHON = re.compile(r"[^\W_]+")
# While counting, only so many of the most frequent words are kept. A vocabulary is far smaller.
_MOST_COUNTED = 500_000
_WORDS_IN_A_TEXT = 50  # a guess, for the size of blocks


class Words(Base, frozen=True):
    """An indicator for each word of a vocabulary: 1 if the text has it, in any case."""

    UNSEEN: ClassVar = "Unknown words have no effect"

    of: str
    words: list[str]
    notation: Notation = TEXT

    def __post_init__(self) -> None:
        if len(set(self.words)) < len(self.words):
            raise ValueError("a word is named twice")
        if not all(map(_WORD_IN_PYTHON.fullmatch, self.words)):
            raise ValueError("a word has only letters and digits")

    @classmethod
    def learn(cls, name: str, of: str, counts: Counts, rows: int, most: int) -> Self:
        """Take the words that most rows have, but none that is rare or that all have."""
        least = max(2, min(RARE_ROWS, RARE_SHARE * rows))
        found = counts.frame.filter(pl.col("weight").is_between(least, rows, "left"))
        found = found.sort("weight", "level", descending=[True, False])
        return cls(name, of, sorted(filter(_WORD_IN_PYTHON.fullmatch, found["level"].head(most))))

    @property
    def features(self) -> list[str]:
        return [f"{self.of}={word}" for word in self.words]

    @property
    def stored(self) -> int:
        return min(self.width, _WORDS_IN_A_TEXT)

    def takes(self, kinds: set[str]) -> bool:
        return kinds == {"text"}

    def columns_of(self, text: str) -> set[int]:
        """Return the columns that are 1 for one text."""
        return {
            self._columns[word]
            for word in _WORD_IN_PYTHON.findall(text.lower())
            if word in self._columns
        }

    def encode(self, batch: Typed) -> list[Part]:
        words = _words(batch[self.of])
        codes = words.explode().drop_nulls().cast(self._known, strict=False).to_physical()
        columns = codes.cast(pl.Int32).fill_null(-1).to_numpy()
        return [_sparse(words, columns, np.ones(len(columns)), len(self.words))]

    def unseen(self, batch: Typed) -> Array:
        return np.zeros(len(batch[self.of]), bool)  # any new text has new words

    def describe(self, brief: bool = False) -> str:
        return f"an indicator for each of {len(self.words):,} words"

    @cached_property
    def _known(self) -> pl.Enum:
        return pl.Enum(self.words)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {word: j for j, word in enumerate(self.words)}


def word_counts(texts: pl.Series) -> Counts:
    """Return each word, and the number of texts that have it."""
    return Counts.of(_words(texts).explode().drop_nulls(), None, _MOST_COUNTED)


class Pairs(Base, frozen=True):
    """Lists of (index, value) as a column for each index that occurs in training."""

    UNSEEN: ClassVar = "Indexes that never occur in training have no effect"

    indexes: list[Annotated[int, msgspec.Meta(ge=0, le=MAX_INDEX)]]

    @classmethod
    def learn(cls, name: str, tally: Tally) -> Self:
        return cls(name, [] if tally.levels is None else tally.levels["level"].sort().to_list())

    @property
    def notation(self) -> Notation:
        return SPARSE

    @property
    def features(self) -> list[str]:
        return list(map(str, self.indexes))

    @property
    def stored(self) -> int:
        return 1  # the batch itself is as large as its matrix

    def takes(self, kinds: set[str]) -> bool:
        return kinds == {"sparse"}

    def encode(self, batch: Typed) -> list[Part]:
        return [_sparse(batch[self.name], *self._entries(batch), len(self.indexes))]

    def unseen(self, batch: Typed) -> Array:
        lists, (columns, _) = batch[self.name], self._entries(batch)
        return np.bincount(_rows(lists)[columns < 0], minlength=len(lists)) > 0

    def describe(self, brief: bool = False) -> str:
        return f"{len(self.indexes):,} sparse columns, named by their index"

    @cached_property
    def _places(self) -> Array:
        """For each index, its column counted from 1, or 0. Pages never written cost no memory."""
        places = np.zeros(max(self.indexes) + 2, np.int32)
        places[self.indexes] = np.arange(1, len(self.indexes) + 1)
        return places

    def _entries(self, batch: Typed) -> tuple[Array, Array]:
        pairs = batch[self.name].explode().drop_nulls().struct.unnest()
        columns = self._places.take(pairs["index"].to_numpy(), mode="clip") - 1
        return columns, pairs["value"].to_numpy()


def _words(texts: pl.Series) -> pl.Series:
    lower = texts.cast(pl.String).fill_null("").str.to_lowercase()
    return lower.str.extract_all(WORD).list.unique()


def _rows(lists: pl.Series) -> Array:
    return np.repeat(np.arange(len(lists), dtype=np.int32), lists.list.len().to_numpy())


def _sparse(lists: pl.Series, columns: Array, values: Array, width: int) -> Any:
    """Return a row for each list, from the items of all. A column below 0 is left out."""
    from scipy.sparse import csr_matrix

    known = slice(None) if columns.min(initial=0) >= 0 else columns >= 0
    return csr_matrix((values[known], (_rows(lists)[known], columns[known])), (len(lists), width))
