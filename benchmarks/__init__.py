"""Speed and memory, each measured beside a reference in the same run. docs/performance.md has the results."""
