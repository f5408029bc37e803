"""Pipelines and loaders under Hugging Face's Trainer, its data collators, and Accelerate."""

import json

import numpy as np
import pytest
from launching import torchrun

import stoker

pytestmark = pytest.mark.slow

TRAINER_WAYS = ["pipeline", "loader", "collator", "sampler", "endless", "override"]
ACCELERATE_WAYS = ["skipping", "stateful", "sampler"]


@pytest.fixture
def runs():
    pytest.importorskip("transformers")
    state = pytest.importorskip("accelerate.state")
    import train_with_hugging_face

    torch = train_with_hugging_face.torch
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, threads make tiny models far slower.
    yield train_with_hugging_face
    torch.set_num_threads(threads)
    state.AcceleratorState._reset_state(reset_partial_state=True)
    state.GradientState._reset_state()


def check_resumes(results, batches_done):
    for resumed, done in zip(results["resumed"], batches_done, strict=True):
        assert resumed["seen"] == results["seen"][done:] != []
        assert resumed["weights"] == results["weights"]


def check_evaluation(results):
    assert results["metrics"]["eval_count"] == 14
    assert np.allclose(results["logits"], results["direct"]["logits"], atol=1e-5)
    assert results["metrics"]["eval_loss"] == pytest.approx(results["direct"]["loss"], 1e-5)


@pytest.mark.parametrize("way", TRAINER_WAYS)
def test_trainer_trains_evaluates_and_resumes(runs, way, tmp_path):
    results = runs.under_trainer(way, tmp_path, (2, 5) if way == "endless" else (2, 5, 7))
    check_resumes(results, (4, 10) if way == "endless" else (4, 10, 14))
    check_evaluation(results)
    if way == "pipeline":  # It is shuffled with Trainer's seed.
        loader = runs.TRAIN.shuffle(42).batch(4).loader("torch")
        assert results["seen"] == [b.image.sum((1, 2, 3)).tolist() for _ in (0, 1) for b in loader]


@pytest.mark.parametrize("way", ACCELERATE_WAYS)
def test_accelerate_resumes(runs, way, tmp_path):
    results = runs.under_accelerate(way, tmp_path)
    results["resumed"] = [runs.under_accelerate(way, tmp_path, step) for step in (4, 10, 16)]
    check_resumes(results, (4, 10, 16))


def on_two_ranks(folder, *arguments):
    run = torchrun(2, "train_with_hugging_face.py", folder, *arguments)
    assert run.returncode == 0, run.stderr
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def test_trainer_on_two_ranks(runs, tmp_path):
    first, second = on_two_ranks(tmp_path, "trainer", *TRAINER_WAYS)
    for way in TRAINER_WAYS:
        for results in (first[way], second[way]):
            check_resumes(results, (6, 8) if way == "endless" else (5, 7))
            check_evaluation(results)
    loader = runs.TRAIN.shuffle(42).batch(8).loader("torch")
    together = zip(first["pipeline"]["seen"], second["pipeline"]["seen"], strict=True)
    alone = [batch.image.sum((1, 2, 3)).tolist() for _ in (0, 1) for batch in loader]
    assert np.allclose(
        np.concatenate([a + b for a, b in together]), np.concatenate(alone), atol=1e-3
    )


def test_accelerate_on_two_ranks(runs, tmp_path):
    for rank in on_two_ranks(tmp_path, "accelerate", *ACCELERATE_WAYS):
        assert rank["gathered"] == [list(range(13)), list(range(6))]
        for way in ACCELERATE_WAYS:
            assert len(rank[way]["seen"]) == 15
            check_resumes(rank[way], (5, 7))


def tokenizer():
    import tokenizers
    import transformers

    words = {word: number for number, word in enumerate(["[PAD]", "[MASK]", "[UNK]", *"abcdefg"])}
    model = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "[UNK]"))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=model, pad_token="[PAD]", mask_token="[MASK]"
    )


def sentences(labels):
    ids = [[3 + (i + n) % 7 for n in range(2 + i % 5)] for i in range(12)]
    return [{"input_ids": each, "attention_mask": [1] * len(each), **labels(each)} for each in ids]


@pytest.mark.parametrize(
    ("name", "options", "labels"),
    [
        ("DataCollatorWithPadding", {}, lambda ids: {"label": ids[0]}),
        ("DataCollatorForTokenClassification", {}, lambda ids: {"labels": ids}),
        ("DataCollatorForTokenClassification", {}, lambda ids: {"label": ids}),
        ("DataCollatorForSeq2Seq", {}, lambda ids: {"labels": ids[1:]}),
        ("DataCollatorForLanguageModeling", {"mlm": False}, lambda ids: {}),
    ],
)
def test_data_collators_give_what_they_give_a_data_loader(runs, name, options, labels):
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset.from_list(sentences(labels))
    collator = getattr(runs.transformers, name)(tokenizer(), **options)
    ours = stoker.from_dataset(dataset).batch(5).loader("torch", collate_fn=collator)
    theirs = runs.torch.utils.data.DataLoader(dataset, 5, collate_fn=collator)
    for a, b in zip(ours, theirs, strict=True):
        assert type(a) is type(b)
        runs.torch.testing.assert_close(dict(a), dict(b), rtol=0, atol=0)


def test_a_masked_language_model_resumes_with_the_same_masks(runs, tmp_path):
    transformers = runs.transformers

    def train(folder, checkpoint=None):
        runs.torch.manual_seed(0)
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
        model = transformers.BertForMaskedLM(
            transformers.BertConfig(vocab_size=10, num_hidden_layers=1, **sizes)
        )
        collator = transformers.DataCollatorForLanguageModeling(tokenizer(), mlm_probability=0.5)
        pipe = stoker.from_dataset(sentences(lambda ids: {"text": "unused"}))
        transformers.Trainer(model, runs.arguments_in(folder), collator, pipe).train(checkpoint)
        return runs.weights_of(model)

    assert train(tmp_path) == train(tmp_path / "again", str(tmp_path / "checkpoint-3"))


def test_trainer_gets_the_names_and_types_of_its_default_collator(runs, tmp_path):
    model, _ = runs.new_model()

    def batch_of(pipe, **options):
        trainer = runs.transformers.Trainer(model, runs.arguments_in(tmp_path, **options))
        return next(iter(trainer.get_test_dataloader(pipe)))

    items = [
        {"pixel_values": np.float32([i]), "label": i / 2, "extra": [0.5], "name": "a"}
        for i in range(5)
    ]
    for remove in (True, False):
        expected = batch_of(items, remove_unused_columns=remove)
        runs.torch.testing.assert_close(
            batch_of(stoker.from_dataset(items), remove_unused_columns=remove), expected
        )
    for inputs in ("image", {"pixel_values": "image"}):
        batch = batch_of(runs.TEST.select(inputs=inputs, targets="index"))
        assert (list(batch), batch["labels"].tolist()) == (["pixel_values", "labels"], [*range(5)])


def test_trainer_says_what_it_cannot_do(runs, tmp_path):
    def loader_of(pipe, **options):
        arguments = runs.arguments_in(tmp_path, **options)
        return runs.transformers.Trainer(
            runs.new_model()[0], arguments, None, pipe
        ).get_train_dataloader()

    with pytest.warns(UserWarning, match=r"Add shuffle\(\) before batch"):
        loader_of(runs.TRAIN.batch(4))
    with pytest.raises(stoker.UsageError, match=r"bucketed\(\)"):
        loader_of(runs.TRAIN, train_sampling_strategy="group_by_length")
    with pytest.raises(stoker.UsageError, match="on_error='replace'"):
        loader_of(runs.TRAIN.loader(on_error="mask"))


@pytest.mark.parametrize("remove", [True, False])
def test_a_collator_finds_a_data_sets_image_under_the_models_name(runs, tmp_path, remove):
    items = [{"image": np.full((8, 8, 3), i, np.uint8), "label": i} for i in range(3)]
    pipe = stoker.from_dataset(items).map(stoker.ops.CenterCrop(4))
    arguments = runs.arguments_in(tmp_path, remove_unused_columns=remove)
    trainer = runs.transformers.Trainer(runs.new_model()[0], arguments, runs.stack)
    (batch,) = trainer.get_test_dataloader(pipe)
    assert batch["pixel_values"].shape == (3, 3, 4, 4)
    assert batch["pixel_values"][:, 0, 0, 0].tolist() == batch["labels"].tolist() == [0, 1, 2]
