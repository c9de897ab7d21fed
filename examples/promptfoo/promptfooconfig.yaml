# promptfoo eval -c examples/promptfoo/promptfooconfig.yaml
# The echo provider returns the prompt, so this runs with no key. Put your own prompts and providers here.
prompts:
  - "{{draft}}"
providers:
  - echo

defaultTest:
  assert:
    - type: python
      value: file://textgauge_assert.py
      config:
        min: { chrf: 40 }
        # With a model's metric, such as judge, keep it loaded in `textgauge serve`:
        # server: http://127.0.0.1:8000

tests:
  - description: close to the reference, so it passes
    vars:
      draft: We send your invoice by e-mail on the first of each month.
      reference: We e-mail your invoice on the first of every month.
  - description: beside the point, so it fails
    vars:
      draft: Our office is closed on public holidays.
      reference: The trial lasts two weeks and needs no card.
