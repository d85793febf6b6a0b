"""How good a table's model is: the rows to score it on, the scores, and what they show."""
