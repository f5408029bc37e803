"""Hugging Face's Trainer evaluates after every few steps. The cure evaluates seldom."""

import torch
import transformers
from common import Stopwatch, options, scratch

torch.set_num_threads(1)


class Timing(transformers.TrainerCallback):
    stopwatch = Stopwatch()

    def on_step_begin(self, _arguments, state, _control, **_):
        if state.global_step % 12 == 0:
            self.stopwatch.epoch_ended()


sizes = {"n_embd": 128, "n_layer": 2, "n_head": 2, "vocab_size": 256}
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
texts = [dict.fromkeys(("input_ids", "labels"), row) for row in torch.randint(256, (1600, 24))]
arguments = transformers.TrainingArguments(
    scratch(),
    max_steps=37,
    per_device_train_batch_size=32,
    eval_strategy="steps",
    eval_steps=1000 if options.cure else 4,
    save_strategy="no",
    report_to="none",
    use_cpu=True,
)
data = {"train_dataset": texts, "eval_dataset": texts[:800]}
transformers.Trainer(model, arguments, callbacks=[Timing()], **data).train()
