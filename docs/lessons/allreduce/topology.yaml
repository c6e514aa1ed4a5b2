version: 1
planes: 1
leaves: 4
spines: 1
hosts_per_leaf: 2
