"""From typed columns to the numbers that a model multiplies."""
