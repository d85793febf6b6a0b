"""The largest input that is read. Beyond these sizes a file is refused, not left to fill memory."""

MAX_COLUMNS = 50_000  # gene expression tables, the widest in common use, have about 25,000
MAX_LINE_BYTES = 32 << 20  # over 600 bytes for each of the most columns
MAX_LEVELS = 1_000_000  # postal codes and product catalogues stay below; counting takes 50 MB
MAX_CLASSES = 1_000  # each class has its own coefficient for every column
MAX_INDEX = 50_000_000  # the widest set in the LIBSVM collection that fits one machine has 30M
MAX_TERMS = 10_000  # in a formula: all pairs of 140 columns
MAX_FORMULA_COLUMNS = 50_000  # made by a formula's interactions, bases and words
