"""A drill's result as data, and the pages, plots and JUnit XML that are made from it."""
