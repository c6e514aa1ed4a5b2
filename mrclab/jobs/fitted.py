"""The compute model's fitted constants. `python -m benchmarks.step_times` fits them, and writes this."""

A100_EFFICIENCY = 0.897  # the share of its peak at which it multiplies matrices
H100_EFFICIENCY = 0.653  # likewise
ACTIVATION_BYTES = 16.2  # that a layer moves through memory, for each token and unit of its width
SCORE_BYTES = 22.7  # likewise for each score of attention or of the output
WEIGHT_BYTES = 7.4  # likewise for each parameter
OPTIMIZER_BYTES = 48.2  # that the optimizer moves, for each parameter
LAUNCH_S = 0.000844  # the least that a layer takes, since its kernels have to be launched
SCALE_UP_EFFICIENCY = 0.461  # the share of a scale-up link's rate that a collective gets
SCALE_UP_LATENCY_S = 4.99e-06  # of each lap of a collective inside a server
