"""`textgauge bert-score`: the old command's flags and its output."""

import argparse
from pathlib import Path
from typing import Any

import typer


def bert_score(context: typer.Context) -> None:
    """Stand in for the bert-score command."""
    flags = _parser().parse_args(context.args)
    from textgauge.rows import from_sequences, read_aligned

    if flags.literal:
        data = from_sequences([flags.cand], [flags.ref], keep_reasoning=True)
    else:
        data = read_aligned([Path(flags.cand)], [Path(path) for path in flags.ref], keep_reasoning=True)
    for warning in data.warnings:
        typer.echo(f"warning: {warning}", err=True)

    from textgauge.compat.bert_score import score

    found: Any = score(
        (row.candidate for row in data),
        (row.references for row in data),
        model_type=flags.model,
        num_layers=flags.num_layers,
        verbose=flags.verbose,
        idf=flags.idf,
        batch_size=flags.batch_size,
        nthreads=flags.nthreads,
        lang=flags.lang,
        return_hash=True,
        rescale_with_baseline=flags.rescale_with_baseline,
        baseline_path=flags.baseline_path,
        use_fast_tokenizer=flags.use_fast_tokenizer,
    )
    (precision, recall, f1), name = found
    print(f"{name} P: {precision.mean():.6f} R: {recall.mean():.6f} F1: {f1.mean():.6f}")
    if flags.seg_level:
        for row in zip(precision.tolist(), recall.tolist(), f1.tolist(), strict=True):
            print("\t".join(f"{value:.6f}" for value in row))


def _parser() -> argparse.ArgumentParser:
    """argparse, because Typer cannot take several values after one `-r`, or a flag's abbreviation."""
    parser = argparse.ArgumentParser("textgauge bert-score", description="Stand in for the bert-score command.")
    add = parser.add_argument
    add("-c", "--cand", required=True, help="the file of candidates, one a line")
    add("-r", "--ref", required=True, nargs="+", help="one or more files of references")
    add("--literal", action="store_true", help="take -c and -r as the texts themselves")
    add("--lang", help="the texts' language, such as en; needed without -m")
    add("-m", "--model", help="a hub name or a folder")
    add("-l", "--num_layers", type=int, help="the layer to use; by default, the tuned one")
    add("-b", "--batch_size", type=int, default=64, help="the most texts in a batch")
    add("--nthreads", type=int, default=4, help="the most processes for IDF; textgauge needs only one")
    add("--idf", action="store_true", help="weigh tokens by how rare they are in the references")
    add("--rescale_with_baseline", action="store_true", help="make unrelated texts score about 0")
    add("--baseline_path", help="your own baseline, with the columns LAYER,P,R,F")
    add("--use_fast_tokenizer", action="store_true", help="leave out RoBERTa's leading space, as fast tokenizers do")
    add("-s", "--seg_level", action="store_true", help="also print each row's P, R and F1")
    add("-v", "--verbose", action="store_true", help="show progress")
    return parser
