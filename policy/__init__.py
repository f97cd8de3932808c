"""Scores and a time in, a decision out. No I/O and no clock."""
