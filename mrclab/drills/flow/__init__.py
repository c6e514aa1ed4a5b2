"""The flow engine: it moves rates and not packets, so it is a model. docs/engines.md says of what."""
