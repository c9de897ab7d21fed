"""One name for each well-known model, however it was spelt and wherever it was copied."""

import re

# The hub moved its oldest models into organisations. Both names still work there.
_ORGANISATIONS = {
    "google-bert": r"bert-(base|large)-[\w-]+",
    "FacebookAI": r"(xlm-)?roberta-(base|large)(-mnli)?|xlm-mlm-[\w-]+",
    "openai-community": r"roberta-(base|large)-openai-detector|gpt2(-\w+)?",
    "distilbert": r"distil(bert|roberta|gpt2)[\w-]*",
    "albert": r"albert-\w+-v[12]",
    "xlnet": r"xlnet-\w+-cased",
    "google-t5": r"t5-\w+",
}

# By `weights_hash`, so that a copy is known in any folder and a fine-tuned model is not taken for its base.
KNOWN_WEIGHTS = {
    "1159273ddd9328db": "roberta-large",
    "95e46c29f648d072": "roberta-base",
    "0bb6e4de801e8130": "distilroberta-base",
    "2a3f10f3954f0aec": "distilbert-base-uncased",
    "a6356af749f4eed5": "bert-base-uncased",
    "eef3d10985bac587": "bert-base-multilingual-cased",
    "74ddd846b15f2436": "bert-base-chinese",
    "d5a27b92e885dac8": "xlm-roberta-base",
    "bc67455f0cddde79": "google/bert_uncased_L-2_H-128_A-2",
    "279b72faf9f32ccb": "albert-base-v2",
    "68adee9d4a33d11f": "facebook/bart-base",
    "bcfe780c8593df25": "t5-small",
}

# The built-in trained models need exactly these weights, so a later upload to their repository must not reach them.
_PINNED_REVISIONS = {"MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"}


def name_and_revision(name: str) -> tuple[str, str | None]:
    """A hub name and its branch, tag or commit, from `name@revision`. None stands for the latest."""
    repository, _, revision = name.partition("@")
    return repository, revision or _PINNED_REVISIONS.get(repository)


def spellings(name: str) -> list[str]:
    """The hub names of the same model, `name` first."""
    short = short_name(name)
    moved = [f"{owner}/{short}" for owner, pattern in _ORGANISATIONS.items() if re.fullmatch(pattern, short)]
    return list(dict.fromkeys([name, short, *moved]))


def short_name(name: str) -> str:
    """A hub name without its organisation, where the hub knows it by both."""
    owner, _, rest = name.partition("/")
    for known, pattern in _ORGANISATIONS.items():
        if owner.lower() == known.lower() and re.fullmatch(pattern, rest):
            return rest
    return name
