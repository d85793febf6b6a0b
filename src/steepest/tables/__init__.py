"""From files and frames with any kinds of column to models that predict by column name.

Rows flow through `formats` (cells), `columns` (types, and what each column holds) and `terms`
(numbers for the solvers). `fitting` runs the whole way.
"""
