"""Lessons: taking, checking and marking them."""
