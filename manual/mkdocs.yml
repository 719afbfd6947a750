site_name: beadloop
docs_dir: ../docs
# With links to files, the site also opens from a disk.
use_directory_urls: false
hooks: [hooks.py]
theme:
  name: material
  # A rig may have no internet.
  font: false
  features: [navigation.sections, navigation.footer]
# The sources of the theme's scripts, and its search in other languages.
exclude_docs: |
  *.map
  /assets/javascripts/lunr/
plugins:
  # A key or a flag is also found where it stands within a command.
  - search: {separator: '[\s\-,:=\[\]()"/]+|\.(?!\d)'}
markdown_extensions:
  - toc: {permalink: true}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Contents: index.md
  - Getting started: [install.md, tutorial.md, first-trace.md, switching.md, troubleshooting.md, glossary.md]
  - Guides: [tracking-files.md, page.md, control.md, axes.md, protocols.md, recording.md, analysis.md, force.md,
             rotation.md, feedback.md, python.md, c-api.md, cameras.md, filters.md, hosts.md]
  - Reference: [status.md, commands.md, generated/flags.md, configuration.md, generated/keys.md, generated/routes.md,
                generated/python.md, files.md, datagram.md, ring.md, formats.md, opencl.md]
  - How it works: [method.md, other-methods.md, trust.md, performance.md, reliability.md, simulator.md,
                   architecture.md, development.md, extending.md]
