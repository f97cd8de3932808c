"""Edge access control with a depth camera."""
