"""Training jobs as graphs of compute and communication. It is pure: every engine plays the same graph."""
