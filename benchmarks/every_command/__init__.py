"""Every command, the Python API and the pages, on a small input and on one ten times as large."""
