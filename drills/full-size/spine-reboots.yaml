version: 1
claim: Four spines fall silent and are rebooted, one after another. A job on 131,072 GPUs goes on, and no step is 1% longer.
published: The MRC paper reports four such reboots in one job of 75,000 GPUs, with a dip at the failure and none at the reboot.
topology: supercomputer
duration: 5h
traffic:
  - name: llama
    job: {model: llama3-405b, gpu: h100, tp: 8, pp: 16, dp: 1024, sequence: 8192, microbatches: 16}
    restart: 10min
timeline:
  - {at: 60min, fault: blackhole, target: [p0-spine3, p0-spine70, p0-spine141, p0-spine200], for: 5min, every: 1h}
  - {at: 65min, fault: reboot, target: [p0-spine3, p0-spine70, p0-spine141, p0-spine200], value: 2min, every: 1h}
expect:
  - {metric: worst_step_time, against: {during: [0s, 1h]}, at_most: 101%, label: worst step against before}
  - {metric: restarts, at_most: 0, label: restarts}
control: {set: {planes: 1, link_rate: 800gbit, routing: bgp}, traffic: {transport: roce}}
