name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/voxelbridge/data
          key: downloads-${{ hashFiles('data/registry.tsv', 'lib/voxelbridge/**/pretrained.py') }}
      - run: python course.py lint
      - run: python course.py test --full
