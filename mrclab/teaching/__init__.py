"""Ways to watch the fabric work, and lessons that use them."""
