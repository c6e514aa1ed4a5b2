"""Tests of mrclab.packets."""
