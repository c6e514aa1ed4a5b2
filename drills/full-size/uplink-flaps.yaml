version: 1
claim: Five uplink flaps a minute make the steps of a job on 131,072 GPUs no more than 0.1% longer.
published: OpenAI's announcement of MRC reports several flaps a minute, with no measurable effect.
topology: supercomputer
duration: 2d
traffic:
  - name: llama
    job: {model: llama3-405b, gpu: h100, tp: 8, pp: 16, dp: 1024, sequence: 8192, microbatches: 16}
    restart: 10min
timeline:
  - {at: 1d, random: down, among: uplinks, mtbf: 150d, for: {median: 5s, p99: 1min}}
expect:
  - {metric: step_time, during: [1d, 2d], against: {during: [0s, 1d]}, at_most: 100.1%, label: step time against before}
  - {metric: restarts, at_most: 0, label: restarts}
report:
  - {metric: injected_faults, label: flaps in the day}
control: {set: {planes: 1, link_rate: 800gbit, routing: bgp}, traffic: {transport: roce}}
