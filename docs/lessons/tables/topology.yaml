version: 1
planes: 4
leaves: 2
spines: 2
hosts_per_leaf: 1
blank: routes  # the set-up fills the tables, so that heal cannot solve the task
