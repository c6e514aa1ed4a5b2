version: 1
planes: 4
leaves: 4
spines: 4
hosts_per_leaf: 2
