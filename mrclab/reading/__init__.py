"""Reads the files that users write and that mrclab ships. It knows nothing of fabrics."""
