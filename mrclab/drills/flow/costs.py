"""The flow engine's fitted constants. `python -m benchmarks.flow_costs` measures them with packets, and writes this."""

MRC_ACK_SHARE = 0.0167  # of a link, for the SACKs of as much data the other way
ROCE_ACK_SHARE = 0.0054  # likewise
EVENING_SHARE = 0.0613  # of what an even spread over uneven ways wastes, that marks win back
LEANING_SHARE = 0.596  # of what one weak plane of eight lacks, that NICs win back by sending less there
LEANING_MOST = 0.921  # the share of the other planes' rate that they reach so
SETTLING_RTTS = 2.17  # that a flow loses once it meets a full queue
DEAD_PATH_RTTS = 0.565  # of its share of the traffic that a path costs when it dies
RECOVERY_RTTS = 3.77  # from the loss of a packet until it is sent again
RESTORE_RTTS = 15.7  # from the repair of a path until it is back in use
MRC_LOSS_FACTOR = 39.8  # the packets' time that one random loss costs
ROCE_LOSS_FACTOR = 37.3  # likewise, going back
