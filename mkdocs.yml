site_name: effect_widgets
theme:
  name: material
  font: false
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
nav:
  - Home: index.md
  - The widget: widget.md
  - Effect sizes: effects.md
  - One row's decision: decision.md
  - Diagnosing and comparing models: diagnostics.md
  - Figures, tables and reports: export.md
  - Methods: methods.md
  - Bands: bands.md
  - Refits: refits.md
  - Tables: inputs.md
  - Column dependencies: dependencies.md
  - Models: models.md
  - statsmodels, glum and linearmodels: regression.md
  - Size limits: limits.md
  - Recipes: recipes.md
  - API reference: api.md
  - Docstrings: docstrings.md
  - Performance: performance.md
  - Architecture and contributing: architecture.md
  - Teaching: teaching.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
