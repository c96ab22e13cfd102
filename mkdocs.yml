site_name: survformula
site_description: Survival analysis in Python, written as R formulas
strict: true
use_directory_urls: false
hooks: [tools/manual.py]
watch: [survformula, vignettes]
extra_css: [style.css]

theme:
  name: material
  font: false
  palette: { primary: blue grey }
  features: [navigation.sections, navigation.footer, content.code.copy]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # A "Returns" entry may be prose, and the signature gives the types.
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 95
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Getting started: index.md
  - Coming from R:
      - From R to survformula: from-r.md
      - differences.md
  - Formulas and terms:
      - formulas.md
      - terms.md
      - time-varying.md
      - compositions.md
      - exposures.md
      - penalties.md
      - custom-terms.md
      - transforms.md
  - Models:
      - Survival curves: curves.md
      - cox.md
      - pem.md
      - generalized-cox.md
      - Parametric models: parametric.md
      - Competing risks: competing-risks.md
      - clogit.md
      - The elastic net: elastic-net.md
  - After the fit:
      - results.md
      - validation.md
  - Data:
      - reshaping.md
      - ped.md
      - simulation.md
      - datasets.md
      - Licences of the data: notice.md
  - Vignettes:
      - vignettes/tour.md
      - vignettes/from_r_survival.md
      - vignettes/time_use.md
      - vignettes/functional.md
      - vignettes/generalized_cox.md
      - vignettes/ped_transformations.md
      - vignettes/ped_time_varying.md
      - vignettes/nutrition.md
      - vignettes/competing_risks.md
      - vignettes/microbiome.md
  - Reference:
      - api.md
      - accuracy.md
      - coverage.md
      - speed.md
      - limits.md
      - architecture.md
