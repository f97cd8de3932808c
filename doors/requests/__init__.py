"""Every control request, with the type of its reply."""
