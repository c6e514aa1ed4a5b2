"""The live page: a server that samples a lab and acts on it, and the static files that draw it."""
