"""Frames to decisions; enrolment; calibration."""
