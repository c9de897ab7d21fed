# Copy to .github/workflows/quality.yml, and change the two steps marked below.
name: quality
on: pull_request
permissions:
  contents: read
jobs:
  quality:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Change: where you keep textgauge, as a wheel, a folder or git+URL.
      - run: pip install vendor/textgauge-*.whl
      # Keeps models, and the scores of rows that did not change.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            .textgauge-cache
          key: textgauge-${{ github.sha }}
          restore-keys: textgauge-
      # Change: your own step, which writes an id, a candidate and a reference for each row.
      - run: python evals/generate.py > evals/new.jsonl
      # The step fails unless every gate passes. The report appears in the job's summary.
      - run: >-
          textgauge compare evals/baseline.jsonl evals/new.jsonl
          --max-drop chrf=1 --cache .textgauge-cache --junit textgauge.xml --report textgauge.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: textgauge
          path: |
            textgauge.xml
            textgauge.html
