"""Train one LoRA adapter for each job, on a model that is loaded once.

train_lora.py MODEL_FOLDER

Reads jobs.json: a list of {"recipe", "examples"}, each example a pair of token lists, the prompt
and the answer. Writes job N's adapter and report.json into the folder N.
"""

import copy
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from threading import Lock

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM

# The projections that write to the residual stream, under the names that architectures give them.
WRITERS = {"o_proj", "down_proj", "out_proj", "dense", "fc2", "dense_4h_to_h"}
TOKENS_A_PASS = 2048  # a larger batch takes several
MOST_CACHED_TOKENS = 100_000
SEEDING = Lock()  # torch has one generator for all threads


class Reached(Exception):  # noqa: N818 - no error: it ends a pass early
    pass


def twin(model):
    """Modules of its own around the same weights."""
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})


def blocks(model):
    count = model.config.get_text_config().num_hidden_layers
    return next(m for m in model.modules() if isinstance(m, nn.ModuleList) and len(m) == count)


class Learner:
    """Only the top blocks learn. What those below make of an example is computed once."""

    def __init__(self, base, recipe):
        self.model, self.below = twin(base), twin(base)
        self.frozen = max(len(blocks(base)) - recipe["layers"], 0)
        self.streams, self.in_a_tuple = {}, False
        self.entering = self.answering = None  # of the pass in progress
        if self.frozen:
            blocks(self.below)[self.frozen - 1].register_forward_hook(self._stop)
        for block in blocks(self.model)[: self.frozen]:
            block.forward = lambda *_, **__: self.entering
        self.model.get_output_embeddings().register_forward_pre_hook(
            lambda _, inputs: inputs[0][self.answering]
        )
        self.config = {
            "peft_type": "LORA",
            "r": recipe["rank"],
            "lora_alpha": 2 * recipe["rank"],
            "target_modules": self._targets(),
        }
        with SEEDING:
            torch.manual_seed(recipe["seed"])
            self.adapted = get_peft_model(self.model, LoraConfig(**self.config)).eval()

    def loss(self, examples):
        """Summed over the answers' tokens. Padding comes last, where no token attends to it."""
        rows = [(*prompt, *answer)[:-1] for prompt, answer in examples]
        if self.frozen:
            stream = self._streams(rows)
            self.entering = (stream, None) if self.in_a_tuple else stream
        self.answering = self._padded([[0] * (len(p) - 1) + [1] * len(a) for p, a in examples]) > 0
        logits = self.model(self._padded(rows), use_cache=False).logits.float()
        wanted = torch.tensor([token for _, answer in examples for token in answer])
        return nn.functional.cross_entropy(logits, wanted.to(logits.device), reduction="sum")

    def _streams(self, rows):
        if sum(map(len, self.streams)) > MOST_CACHED_TOKENS:
            self.streams.clear()
        if new := [row for row in dict.fromkeys(rows) if row not in self.streams]:
            try:
                self.below(self._padded(new), use_cache=False)
            except Reached as reached:
                for row, stream in zip(new, reached.args[0], strict=True):
                    self.streams[row] = stream[: len(row)]
        return pad_sequence([self.streams[row] for row in rows], batch_first=True)

    def _stop(self, _block, _inputs, output):
        self.in_a_tuple = isinstance(output, tuple)
        raise Reached(output[0] if self.in_a_tuple else output)

    def _targets(self):
        learning = set(blocks(self.model)[self.frozen :].modules())
        modules = self.model.named_modules()
        linear = [name for name, m in modules if m in learning and isinstance(m, nn.Linear)]
        return [name for name in linear if name.rpartition(".")[2] in WRITERS] or linear

    def _padded(self, rows):
        padded = pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        return padded.to(self.model.device)


def shuffled_for_ever(examples, seed):
    chance = random.Random(seed)
    while True:
        yield from chance.sample(examples, len(examples))


def size(example):
    return sum(map(len, example))


def passes(batch):
    """Examples of like length together, so that little is padding."""
    left = sorted(batch, key=size, reverse=True)
    while left:
        alike = sum(size(example) >= 0.7 * size(left[0]) for example in left)
        count = max(min(alike, TOKENS_A_PASS // size(left[0])), 1)
        yield left[:count]
        left = left[count:]


def train(base, job, folder):
    started, recipe = time.monotonic(), job["recipe"]
    learner, steps = Learner(base, recipe), recipe["steps"]
    weights = [weight for weight in learner.model.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, recipe["rate"], fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(1, 2 * (1 - n / steps)))
    examples, losses, tokens = shuffled_for_ever(job["examples"], recipe["seed"]), [], 0
    for _ in range(steps):
        batch = list(islice(examples, recipe["batch"]))
        answered = sum(len(answer) for _, answer in batch)
        losses.append(0.0)
        for part in passes(batch):
            loss = learner.loss(part) / answered
            loss.backward()
            losses[-1] += loss.item()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        tokens += sum(map(size, batch))
    folder.mkdir()
    factors = get_peft_model_state_dict(learner.adapted, save_embedding_layers=False)
    save_file(factors, folder / "adapter_model.safetensors")
    config = learner.config | {"task_type": "CAUSAL_LM"}
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
    last = losses[-max(steps // 4, 1) :]
    sound = all(factor.isfinite().all() for factor in factors.values())
    loss = sum(last) / len(last) if sound else float("nan")
    report = {"seconds": time.monotonic() - started, "tokens": tokens, "loss": loss}
    (folder / "report.json").write_text(json.dumps(report))


def main():
    jobs = json.loads(Path("jobs.json").read_text())
    on_gpu = torch.cuda.is_available()
    base = AutoModelForCausalLM.from_pretrained(
        sys.argv[1],
        dtype="auto" if on_gpu else torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
    )
    base = base.to("cuda" if on_gpu else "cpu").eval().requires_grad_(False)
    # Small matrices divide badly among cores, and jobs divide well.
    cores = torch.get_num_threads()
    at_once = 1 if on_gpu else min(cores, len(jobs), 4)
    with ThreadPoolExecutor(at_once, "", torch.set_num_threads, (cores // at_once,)) as pool:
        for done in [pool.submit(train, base, job, Path(str(n))) for n, job in enumerate(jobs)]:
            done.result()


if __name__ == "__main__":
    main()
