"""The running door: threads, sockets and systemd."""
