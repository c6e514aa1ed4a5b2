# `mkdocs serve` shows the manual. Its home page is the README, and the tables of docs/contents.md are its navigation.
site_name: mrclab
site_description: An AI supercomputer's network on one Linux machine
strict: true
use_directory_urls: false
hooks: [tools/site.py]
watch: [README.md]
exclude_docs: |
  lessons/*/*
  !lessons/*/README.md
  !*.svg
  !*.png
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false  # or each page would fetch from another site
  features: [navigation.sections, navigation.footer, navigation.indexes, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, toggle: {icon: material/weather-night, name: Dark}}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, toggle: {icon: material/weather-sunny, name: Light}}
plugins:
  - search:
      separator: '[\s\-,:;!?=|/"`(){}\[\]]+|\.(?!\d)|&[lg]t;'
      fields: {tags: {boost: 1000}}  # a page's name in the navigation counts as much as its title
extra_css: [site.css]
extra_javascript: [site.js]
markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
