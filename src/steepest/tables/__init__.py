"""From files and frames with any kinds of column to models that predict by column name.

Rows flow through `formats` (cells), `reader` (typed columns), `survey` (what each column holds)
and `encoding` (numbers for the solvers). `fitting` runs the whole way.
"""
