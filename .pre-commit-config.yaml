repos:
  - repo: local
    hooks:
      - id: lint
        name: python course.py lint
        entry: python course.py lint
        language: python
        pass_filenames: false
        types_or: [python, pyi, jupyter, markdown, toml]
