"""Reads a running lab's counters, and tells from them whether the machine kept up."""
