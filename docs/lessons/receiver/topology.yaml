version: 1
planes: 2
leaves: 2
spines: 2
hosts_per_leaf: 1
external: h1
