version: 1
planes: 8
leaves: 3
spines: 4
hosts_per_leaf: 2
