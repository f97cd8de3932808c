"""What a door keeps on disk."""
