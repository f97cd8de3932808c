"""One function for each control request."""
