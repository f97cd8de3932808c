"""The demo: a real door with a simulated camera."""
