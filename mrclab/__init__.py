"""An AI supercomputer's network on one Linux machine."""
