"""A model of a table at work outside of batches: on one record, and in a database."""
