site_name: pmt-ray
site_description: How many steps it takes to know an agent's reward rate when its task keeps changing
# So that the built manual can be opened from a folder, with no server.
use_directory_urls: false
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # Material would fetch its fonts from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub makes, which keep letters such as τ.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

watch: [pmt_ray]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to:
      - how-to/estimate.md
      - how-to/measure.md
      - how-to/study.md
      - how-to/learner.md
      - how-to/paper.md
      - how-to/tasks.md
      - how-to/families.md
      - how-to/drift.md
      - how-to/policies.md
      - how-to/onnx.md
      - how-to/chains.md
      - how-to/continual-world.md
      - how-to/clusters.md
      - how-to/cloud.md
  - Reference:
      - reference/glossary.md
      - reference/python.md
      - reference/commands.md
      - reference/study-file.md
      - reference/results.md
      - reference/files.md
      - reference/tasks.md
      - reference/policies.md
      - reference/learner.md
      - reference/chains.md
      - reference/grid-worlds.md
      - reference/tabular.md
      - reference/reinforce.md
      - reference/clusters.md
  - Methods:
      - methods/mixing-time.md
      - methods/rates.md
      - methods/logs.md
      - methods/drift.md
      - methods/architecture.md
  - Findings:
      - findings/reproduction.md
      - findings/tables.md
      - findings/grid-worlds.md
      - findings/myopic-bias.md
      - findings/benchmarks.md
      - findings/learners.md
      - findings/accuracy.md
      - findings/speed.md
