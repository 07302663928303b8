site_name: Upwell
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
nav:
  - Start: index.md
  - Using it:
      - Tutorial: tutorial.md
      - Train and predict: train.md
      - Resampling: resampling.md
      - Your own classifier: classifier.md
      - Checking: checking.md
  - Data:
      - Tables: tables.md
      - Files: files.md
      - Time series: series.md
      - Pictures: images.md
      - Spectra: spectra.md
      - Scaling out: scaling-out.md
  - Reference:
      - Methods: methods.md
      - Gallery: gallery.md
      - Results: results.md
      - Speed: speed.md
      - API: api.md
      - The model file: model-file.md
      - Architecture: architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            filters: ["!^_"]
validation:
  anchors: warn
  omitted_files: warn
