site_name: Upwell
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Quick start: index.md
  - Using it:
      - Train and predict: train.md
      - RareClassifier: detector.md
      - Coming from imbalanced-learn: from-imbalanced-learn.md
      - Choosing a method: choosing.md
      - Training a classifier: classifier.md
      - Does oversampling help?: compare.md
      - Diagnosing a table: diagnose.md
      - Looking at new rows: looking.md
      - The command: command.md
  - Data:
      - Tables: tables.md
      - Rules across columns: rules.md
      - Files: files.md
      - Formats: formats.md
      - Spectra: spectra.md
      - Images: images.md
      - Scaling out: scaling-out.md
  - Methods:
      - The default, SWIM and PCA: methods.md
      - Other manifolds: manifolds.md
      - Gallery: gallery.md
  - Measurements:
      - Results: results.md
      - The papers, reproduced: reproductions.md
      - Speed: speed.md
  - Reference:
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
