version: 1
claim: In a month at published failure rates, Llama 3 405B on 131,072 GPUs loses under 2% of its time to an MRC network.
topology: supercomputer
duration: 30d
compare: [mrc, roce-three-tier-8qp, roce-ar]
traffic:
  - name: llama
    job: {model: llama3-405b, gpu: h100, tp: 8, pp: 16, dp: 1024, sequence: 8192, microbatches: 16}
    checkpoint: {every: 10min, takes: 100s}   # about the best interval, with a crash every 26 minutes
    restart: 5min
timeline:
  - {at: 0s, failures: published}
expect:
  - {metric: network_cost, at_most: 2%, label: lost to the network}
report:
  - {metric: effective_time, label: effective time}
  - {metric: lost_gpu_hours, label: GPU-hours lost}
  - {metric: restarts, label: restarts}
  - {metric: network_restarts, label: by the network}
  - {metric: step_time, label: step time}
  - {metric: injected_faults, label: faults}
control: {set: {planes: 1, link_rate: 800gbit, routing: bgp}, traffic: {transport: roce}}
