"""What is known about one person."""

from doorward.policy.model import Model


class Template(Model):
    """One look of one person."""

    space: str
    """The published weights and the alignment. Templates of different spaces are never compared."""
    embedding: bytes
    """128 little-endian float32, of length 1."""
    sensor: str | None = None
    """The kind of camera; null for a photo."""
    shape: bytes | None = None
    """The fused 3D shape, where the look came with depth."""


class Person(Model):
    id: str
    """Opaque and random: all that the log ever holds of a person."""
    name: str
    templates: tuple[Template, ...]
