version: 1
claim: A NIC that loses one of its eight ports costs a job on 131,072 GPUs far less than an eighth of its speed.
published: OpenAI's announcement of MRC says that the slowdown is much less than the capacity that is lost.
topology: supercomputer
duration: 2h
traffic:
  - name: llama
    job: {model: llama3-405b, gpu: h100, tp: 8, pp: 16, dp: 1024, sequence: 8192, microbatches: 16}
    restart: 10min
timeline:
  - {at: 1h, fault: down, target: "h5:p0"}
expect:
  - {metric: step_time, during: [1h, 2h], against: {during: [0s, 1h]}, at_most: 102%, label: step time against before}
  - {metric: restarts, at_most: 0, label: restarts}
report:
  - {metric: worst_step_time, against: {during: [0s, 1h]}, label: worst step}
control: {set: {planes: 1, link_rate: 800gbit, routing: bgp}, traffic: {transport: roce}}
