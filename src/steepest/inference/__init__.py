"""Covariance, tests and intervals."""
