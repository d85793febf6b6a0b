"""The formula language: its grammar, and the fixed list of functions that it can call."""
