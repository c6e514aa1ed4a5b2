# 131,072 GPUs and 512 spare servers, on eight planes in two tiers. Only the flow engine can hold it.
version: 1
planes: 8
leaves: 528
spines: 256
hosts_per_leaf: 256
link_rate: 100gbit
gpus_per_server: 8
