"""The systemd units, the udev rule and their installer."""
