"""The two papers' experiments, and all plots."""
