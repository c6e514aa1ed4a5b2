"""Tests an MRC receiver with scripted packets, section by section of the specification."""
