version: 1
planes: 3
leaves: 3
spines: 4
hosts_per_leaf: 1
link_rate: 5mbit
real_link_rate: 50gbit
