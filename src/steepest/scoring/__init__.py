"""How good predictions are. Each score is written once, as sums that add up across any parts.

Arrays are one part, a file has a part for each batch, and a cluster for each partition.
"""
