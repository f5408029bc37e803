"""Fine-tunes a pretrained vision transformer with Hugging Face's Trainer, from Parquet files.

    pip install torch transformers accelerate
    python examples/finetune_vit.py hf://datasets/AI-Lab-Makerere/beans

The data set is a repository on the Hub or a download of one, with images and class labels.
"""

import argparse
import tempfile
from typing import Any

import transformers

import stoker
from stoker import ops


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_set", help="a folder, or an hf:// address")
    parser.add_argument("--test-split", default="test")
    parser.add_argument("--model", default="facebook/dinov2-small")
    parser.add_argument("--size", type=int, default=224, help="the side of the model's input")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--output", help="a folder for the trained model")
    return parser.parse_args()


def accuracy(result: Any) -> dict[str, float]:
    return {"accuracy": float((result.predictions.argmax(1) == result.label_ids).mean())}


def main() -> None:
    options = parse_options()
    processor = transformers.AutoImageProcessor.from_pretrained(options.model)
    size, normalize = options.size, ops.Normalize(processor.image_mean, processor.image_std)
    train = stoker.huggingface(options.data_set, "train").map(
        ops.RandomResizedCrop(size, scale=(0.4, 1)), ops.HorizontalFlip(), normalize
    )
    test = stoker.huggingface(options.data_set, options.test_split).map(
        ops.Resize(size * 8 // 7), ops.CenterCrop(size), normalize
    )

    transformers.set_seed(0)
    model = transformers.AutoModelForImageClassification.from_pretrained(
        options.model, id2label=dict(enumerate(train.classes)), ignore_mismatched_sizes=True
    )
    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            num_train_epochs=options.epochs,
            per_device_train_batch_size=options.batch_size,
            learning_rate=options.learning_rate,
            logging_strategy="epoch",
            save_strategy="no",
            report_to="none",
        )
        trainer = transformers.Trainer(
            model, arguments, train_dataset=train, eval_dataset=test, compute_metrics=accuracy
        )
        before = trainer.evaluate()["eval_accuracy"]
        trainer.train()
        print(
            f"test accuracy: {before:.1%} before, {trainer.evaluate()['eval_accuracy']:.1%} after"
        )
        if options.output:
            trainer.save_model(options.output)


if __name__ == "__main__":
    main()
