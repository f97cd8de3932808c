"""The web console: a client of the door's sockets."""
