"""The Trainer's `compute_metrics` and TRL's reward, inside the real trainers."""

import copy
import math
import pickle
import subprocess
import sys
import warnings

import jiwer
import numpy as np
import pytest
import sacrebleu
import tokenizers
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TINY, sentences

import textgauge as tg
from textgauge.integrations import Reward, TrainerMetrics

QUESTIONS, ANSWERS = sentences(6, 1, (2, 9)), sentences(6, 2, (2, 9))
QUIET = {"report_to": [], "use_cpu": True, "disable_tqdm": True, "save_strategy": "no"}


def chrf(candidate, *references):
    return sacrebleu.sentence_chrf(candidate, list(references)).score


@pytest.fixture(scope="module")
def tokenizer():
    words = ["<pad>", "<end>", "<unk>", *sorted({word for text in QUESTIONS + ANSWERS for word in text.split()})]
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token="<pad>",
        eos_token="<end>",
        unk_token="<unk>",
        chat_template="{% for turn in messages %}{{ turn.content }} {% endfor %}",
    )


def seq2seq(tokenizer, folder, hook, **options):
    torch.manual_seed(0)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "initializer_factor": 5.0}
    config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    rows = [
        {"input_ids": tokenizer.encode(question), "labels": [*tokenizer.encode(answer), 1]}
        for question, answer in zip(QUESTIONS, ANSWERS, strict=True)
    ]
    return transformers.Seq2SeqTrainer(
        transformers.T5ForConditionalGeneration(config),
        transformers.Seq2SeqTrainingArguments(folder, per_device_eval_batch_size=2, **QUIET, **options),
        data_collator=transformers.DataCollatorForSeq2Seq(tokenizer),
        eval_dataset=rows,
        processing_class=tokenizer,
        compute_metrics=hook,
    )


def test_a_seq2seq_evaluation_scores_what_the_model_generated(tokenizer, tmp_path):
    hook = TrainerMetrics(tokenizer, ["chrf", "wer", "chrf:name=copied,against=source"])
    options = {"predict_with_generate": True, "generation_max_length": 8, "include_for_metrics": ["inputs"]}
    trainer = seq2seq(tokenizer, tmp_path, pickle.loads(pickle.dumps(hook)), **options)
    found = trainer.evaluate()
    generated = [
        tokenizer.decode(trainer.model.generate(torch.tensor([row["input_ids"]]), max_length=8)[0], True)
        for row in trainer.eval_dataset
    ]
    assert found["eval_chrf"] == pytest.approx(sacrebleu.corpus_chrf(generated, [ANSWERS]).score)
    assert found["eval_copied"] == pytest.approx(sacrebleu.corpus_chrf(generated, [QUESTIONS]).score)
    assert found["eval_wer"] == pytest.approx(jiwer.wer(ANSWERS, generated))
    assert found["eval_chrf"] > 0


def decoder(tokenizer, folder, rows, side="left", **options):
    torch.manual_seed(0)
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.padding_side = side
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), pad_token_id=0, eos_token_id=1, **sizes)
    model = transformers.LlamaForCausalLM(config)
    # The answers are not as long as the prompts, so there is no loss to work out.
    model.loss_function = lambda **_: torch.zeros(())
    generation = transformers.GenerationConfig(max_new_tokens=5, pad_token_id=0, eos_token_id=1)
    options |= {"predict_with_generate": True, "generation_config": generation, "per_device_eval_batch_size": 4}
    return transformers.Seq2SeqTrainer(
        model,
        transformers.Seq2SeqTrainingArguments(folder, **QUIET, **options),
        data_collator=transformers.DataCollatorForSeq2Seq(tokenizer),
        eval_dataset=rows,
        processing_class=tokenizer,
        compute_metrics=TrainerMetrics(tokenizer, "wer"),
    )


def test_a_decoders_answer_is_scored_without_its_prompt(tokenizer, tmp_path):
    rows = [
        {"input_ids": tokenizer.encode(question), "labels": tokenizer.encode(answer)}
        for question, answer in zip(QUESTIONS, ANSWERS, strict=True)
    ]
    trainer = decoder(tokenizer, tmp_path, rows, include_for_metrics=["inputs"])
    found = trainer.evaluate()
    generated = [
        tokenizer.decode(trainer.model.generate(torch.tensor([ids]))[0, len(ids) :], True)
        for ids in (row["input_ids"] for row in rows)
    ]
    assert found["eval_wer"] == pytest.approx(jiwer.wer(ANSWERS, generated))
    with pytest.raises(tg.InputError, match="include_for_metrics"):
        decoder(tokenizer, tmp_path, rows).evaluate()


@pytest.mark.parametrize("opening", [[], [1]], ids=["bare", "after a special token"])
def test_a_right_padded_decoders_prompt_is_not_taken_for_its_answer(tokenizer, tmp_path, opening):
    rows = [
        {"input_ids": opening + tokenizer.encode(question), "labels": tokenizer.encode(answer)}
        for question, answer in zip(QUESTIONS, ANSWERS, strict=True)
    ]
    with pytest.raises(tg.InputError, match="include_for_metrics"):
        decoder(tokenizer, tmp_path, rows, side="right").evaluate()


def test_an_encoder_decoder_needs_no_inputs(tokenizer, tmp_path):
    options = {"predict_with_generate": True, "generation_max_length": 8}
    hook = TrainerMetrics(tokenizer, "chrf")
    alone = seq2seq(tokenizer, tmp_path, hook, **options).evaluate()
    assert alone["eval_chrf"] > 0
    with_inputs = seq2seq(tokenizer, tmp_path, hook, include_for_metrics=["inputs"], **options).evaluate()
    assert alone["eval_chrf"] == with_inputs["eval_chrf"]
    # One that is made of two BERTs starts with [CLS], and not with padding.
    bert = transformers.AutoTokenizer.from_pretrained(TINY)
    outputs, labels = (np.array(bert(texts).input_ids) for texts in (["a cat", "a dog"], ["a cat", "a cow"]))
    assert TrainerMetrics(bert, "exact")(transformers.EvalPrediction(outputs, labels)) == {"exact": 0.5}


def test_a_speech_models_transcripts_are_scored(tokenizer):
    torch.manual_seed(0)
    letters = {letter: number for number, letter in enumerate(["<|endoftext|>", "<|startoftranscript|>", *"abcdef"])}
    whispers = transformers.WhisperTokenizer(letters, [])
    sizes = {f"{part}_{size}": 1 for part in ("encoder", "decoder") for size in ("layers", "attention_heads")}
    tokens = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0, "decoder_start_token_id": 1}
    config = transformers.WhisperConfig(
        vocab_size=8, d_model=8, num_mel_bins=4, max_source_positions=5, suppress_tokens=[0, 1], **sizes, **tokens
    )
    sound = torch.randn(2, 4, 10)
    outputs = transformers.WhisperForConditionalGeneration(config).generate(sound, max_length=5).numpy()
    labels = np.array([outputs[0], [-100] * outputs.shape[1]])
    labels[1, 0] = 2
    assert TrainerMetrics(whispers, "exact")(transformers.EvalPrediction(outputs, labels)) == {"exact": 0.5}
    # With any other tokenizer, the inputs show that there was no prompt.
    heard = transformers.EvalPrediction(outputs, labels, sound.numpy())
    assert TrainerMetrics(tokenizer, "exact")(heard) == {"exact": 0.5}


@pytest.mark.parametrize("included", [[], ["inputs"]])
def test_a_decoder_that_was_shown_its_labels_is_not_scored(tokenizer, tmp_path, included):
    pairs = [(tokenizer.encode(q), tokenizer.encode(a)) for q, a in zip(QUESTIONS, ANSWERS, strict=True)]
    rows = [{"input_ids": question + answer, "labels": [-100] * len(question) + answer} for question, answer in pairs]
    with pytest.raises(tg.InputError, match="shown the answers"):
        decoder(tokenizer, tmp_path, rows, include_for_metrics=included).evaluate()


@pytest.mark.parametrize("inputs", [None, [[3, 4, 5], [0, 6, 7]], [[3, 4, 5, 8, 9], [0, 6, 7, 8, -100]]])
def test_masked_labels_say_where_the_prompt_ends(tokenizer, inputs):
    outputs = np.array([[3, 4, 5, 8, 9], [0, 6, 7, 9, 1]])
    labels = np.array([[-100, -100, -100, 8, 9], [-100, -100, -100, 8, -100]])
    prediction = transformers.EvalPrediction(outputs, labels, inputs and np.array(inputs))
    assert TrainerMetrics(tokenizer, "exact")(prediction) == {"exact": 0.5}


def test_an_encoder_decoder_that_copies_its_input_is_scored_whole(tokenizer):
    inputs = np.array([[5, 6, 1], [7, 1, 0]])
    prediction = transformers.EvalPrediction(np.array([[0, 5, 6, 1], [0, 7, 1, 0]]), inputs, inputs)
    assert TrainerMetrics(tokenizer, "exact")(prediction) == {"exact": 1}


def test_logits_are_refused_with_the_setting_to_change(tokenizer, tmp_path):
    with pytest.raises(tg.InputError, match="predict_with_generate=True"):
        seq2seq(tokenizer, tmp_path, TrainerMetrics(tokenizer, "chrf")).evaluate()


def test_padding_in_predictions_is_not_text_and_no_value_is_nan(tokenizer):
    ids = np.array([[0, 5, 6, 1, -100], [0, 7, 0, -100, -100]])
    hook = TrainerMetrics(tokenizer, ["exact", tg.Function(lambda candidate: None, name="none")])
    found = hook(transformers.EvalPrediction((ids, np.zeros(2)), np.array([[5, 6], [8, -100]])))
    assert found["exact"] == 0.5
    assert math.isnan(found["none"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: TrainerMetrics(None, "chfr"),
        lambda: TrainerMetrics(None, ["chrf", "chrf"]),
        lambda: TrainerMetrics(None, precision="half"),
        lambda: Reward(["chrf", "wer"]),
        lambda: Reward("rouge", score="rouge.7"),
    ],
)
def test_bad_settings_fail_before_training(make):
    with pytest.raises(tg.SettingsError):
        make()


@pytest.mark.parametrize("chat", [False, True], ids=["plain", "chat"])
def test_a_grpo_step_learns_from_the_rewards(tokenizer, tmp_path, monkeypatch, chat):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    import datasets
    import trl

    seen = []

    def witness(completions, reference, **_):
        seen.extend(zip([c[0]["content"] if chat else c for c in completions], reference, strict=True))
        return [0.0] * len(completions)

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), pad_token_id=0, eos_token_id=1, **sizes)
    model = transformers.LlamaForCausalLM(config)
    before = model.lm_head.weight.detach().clone()
    prompts = [[{"role": "user", "content": text}] if chat else text for text in QUESTIONS[:3]]
    rewards = [Reward("chrf"), Reward("wer"), Reward(f"bertscore:model={TINY},layer=2")]
    steps = {"max_steps": 1, "logging_steps": 1, "per_device_train_batch_size": 9, "num_generations": 3}
    trainer = trl.GRPOTrainer(
        model,
        [*pickle.loads(pickle.dumps(rewards)), witness],
        trl.GRPOConfig(tmp_path, max_completion_length=6, learning_rate=0.01, bf16=False, **steps, **QUIET),
        train_dataset=datasets.Dataset.from_dict({"prompt": prompts, "reference": [*ANSWERS[:2], None]}),
        processing_class=tokenizer,
    )
    threads = torch.get_num_threads()
    trainer.train()

    logged, pairs = trainer.state.log_history[0], [pair for pair in seen if pair[1] is not None]
    assert (len(seen), len(pairs)) == (9, 6)
    similar = tg.score(*zip(*pairs, strict=True), f"bertscore:model={TINY},layer=2")["bertscore.f1"]
    assert logged["rewards/chrf/mean"] == pytest.approx(np.mean([chrf(*pair) for pair in pairs]), abs=1e-4)
    assert logged["rewards/minus_wer/mean"] == pytest.approx(-np.mean([jiwer.wer(r, c) for c, r in pairs]), abs=1e-5)
    assert logged["rewards/bertscore.f1/mean"] == pytest.approx(similar.mean(), abs=1e-5)
    assert not torch.equal(model.lm_head.weight, before)
    assert torch.get_num_threads() == threads


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(), st.none() | st.sampled_from(ANSWERS)), min_size=1, max_size=4))
def test_a_reward_depends_on_its_own_row_alone_in_either_form(pairs):
    completions, references = map(list, zip(*pairs, strict=True))
    chats = [[{"role": "assistant", "content": text}] for text in completions]
    expected = [reference and chrf(text, reference) for text, reference in pairs]
    for form in (completions, chats):
        assert Reward("chrf")(completions=form, reference=references) == pytest.approx(expected)


@pytest.mark.filterwarnings("error:.*was taken as")
def test_the_last_assistant_turn_is_the_candidate():
    turns = [("assistant", None), ("tool", "Paris"), ("assistant", "Lyon"), ("tool", "Paris")]
    chat = [{"role": role, "content": text} for role, text in turns]
    assert Reward("exact")(completions=[chat, chat, []], answer=["Lyon", "Paris", "Paris"]) == [1, 0, 0]


def test_the_datasets_columns_are_found_by_name_and_never_taken_for_the_completion():
    seen = []

    def look(candidate, references, question, level):
        seen.append((candidate, references, question, level))
        return 1

    batch = {"prompts": [[{"role": "user", "content": "Say: why?"}]], "completions": ["new"], "level": [3]}
    others = {"output": ["old"], "input": ["x"], "solution": [["a", "b"]], "completion_ids": [[1]], "log_metric": print}
    Reward(look, fields={"references": "solution"})(**batch, **others)
    Reward(look, fields={"reference": "output"})(**batch, **others, question=["why?"])
    assert seen == [("new", ["a", "b"], "Say: why?", 3), ("new", ["old"], "why?", 3)]
    with pytest.raises(tg.InputError, match=r"chrf needs references.*solution.*fields="):
        Reward("chrf")(**batch, **others)


def test_reasoning_is_rewarded_only_if_it_is_kept():
    batch = {"completions": ["<think>Or Lyon?</think>Paris"], "reference": ["Paris"]}
    assert [Reward("exact", keep_reasoning=keep)(**batch) for keep in (False, True)] == [[1], [0]]


def test_a_score_can_be_chosen():
    batch = {"completions": ["b a"], "reference": ["a b"]}
    rewards = [Reward("rouge", score="rouge.1"), Reward("rouge"), Reward("wer")]
    assert {r.__name__: r(**batch) for r in rewards} == {"rouge.1": [1], "rouge.l": [0.5], "minus_wer": [-1]}


@pytest.mark.filterwarnings("ignore::textgauge.TextgaugeWarning")
def test_an_unscored_completion_never_beats_a_scored_one():
    def words(candidate, reference):
        return len(candidate.split()) or None

    # As TRL adds them up.
    def summed(reward, completions):
        return np.nan_to_num(np.array(reward(completions=completions, reference=["a"] * len(completions)), float))

    fewest = Reward(tg.Function(words, lower_is_better=True))
    assert summed(fewest, ["a", "", "a b c"]).tolist() == [-1, -4, -3]
    assert summed(fewest, [""]).tolist() == [-4]
    assert Reward("wer")(completions=["b", "b"], reference=["a", None]) == [-1, None]
    assert Reward(words)(completions=["a", ""], reference=["a", "a"]) == [1, None]


def test_a_warning_is_worded_alike_at_every_step():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for completions in (["", "a"], ["a", ""], ["", ""]):
            Reward("chrf")(completions=completions, reference=["a", "a"], id=[7, 7])
    assert {str(warning.message) for warning in caught} == {"empty candidate"}


def test_the_hooks_import_none_of_the_libraries_that_they_serve():
    code = (
        "import sys; from textgauge.integrations import *; from textgauge.compat import evaluate; "
        "print(*{'torch', 'transformers', 'trl', 'mcp', 'evaluate'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
