site_name: rca-agent
site_dir: build/site
use_directory_urls: false # so that the site also works from a file
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/site/generated.py, docs/site/repository.py]
watch: [README.md, CHANGELOG.md]

theme:
  name: readthedocs
  highlightjs: false # it is fetched from another site
extra_css: [site/extra.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Introduction: index.md
  - Tutorials:
      - tutorials/first-incident.md
      - tutorials/causal-graph.md
  - How to:
      - how-to/kubernetes.md
      - how-to/host.md
      - how-to/notifications.md
      - how-to/calls.md
      - how-to/evaluate.md
      - how-to/prometheus.md
      - how-to/logs-and-traces.md
      - how-to/access.md
      - how-to/scale.md
  - troubleshooting.md
  - Concepts:
      - concepts/answers.md
      - concepts/incidents.md
      - concepts/details.md
      - concepts/map.md
      - concepts/methods.md
      - concepts/ranking.md
      - concepts/privacy.md
      - accuracy.md
      - benchmarks.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/api.md
      - reference/mcp.md
      - reference/python.md
      - reference/daemon.md
      - reference/targets.md
      - reference/files.md
      - reference/profiles.md
      - reference/faults.md
  - Developing:
      - developing/architecture.md
      - developing/changing.md
      - developing/lab.md
  - changelog.md
