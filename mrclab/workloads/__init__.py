"""Traffic with real data, over the verbs API. Each workload checks what arrives."""
