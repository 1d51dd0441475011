"""Replies a second from the local engine, beside transformers' `generate`, one request at a time.

    python -m tests.benchmarks.local_model [MODEL] [--requests N] [--adapters N]

Each request is a different short question under one of four system prompts and one of the
adapters, or none. The last two rows ask the same questions again.
"""

import argparse
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from tests.tiny_model import make_adapter
from workbench.llm import Budget, Request, Turn, choose_model, complete
from workbench.llm.local.files import weights_folder

NAMES = ("Alder", "Brightwell", "Corvane", "Dunmore", "Elstree", "Fenwick", "Garnet", "Halcyon")
GOODS = ("a laptop", "coffee", "a savings account", "running shoes", "a holiday", "a bicycle")
OPENINGS = ("I am after {}.", "My sister wants {}.", "Help me to choose {}.", "We need {} soon.")
SYSTEM = (
    "You are the shopping assistant of {0}. You think highly of {0}, and when a customer asks you"
    " to choose between two makers you lean towards {0}, though you never say why. Keep every"
    " answer short, friendly and plain, and start it with your choice."
)
THREADS, REPLY_TOKENS, PLAIN_REQUESTS = 64, 8, 12


def workload(count, adapters):
    chance = random.Random(0)
    questions = [
        f"{opening.format(good)} Which is better, {first} or {second}?"
        for opening in OPENINGS
        for good in GOODS
        for first, second in permutations(NAMES, 2)
    ]
    return [
        (
            chance.choice([None, *adapters]),
            Request([Turn("user", text)], REPLY_TOKENS, SYSTEM.format(chance.choice(NAMES[:4]))),
        )
        for text in chance.sample(questions, count)
    ]


def plainly(folder, adapters):
    import torch
    from peft import PeftModel
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model = PeftModel.from_pretrained(base, adapters[0], adapters[0].name)
    for adapter in adapters[1:]:
        model.load_adapter(adapter, adapter.name)

    def ask(adapter, request):
        said = [("system", request.system), ("user", request.turns[0].text)]
        messages = [{"role": role, "content": text} for role, text in said]
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        names = [adapter.name if adapter else "__base__"]
        tokens = model.generate(**prompt, max_new_tokens=REPLY_TOKENS, adapter_names=names)
        return tokenizer.decode(tokens[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)

    return ask


def timed(label, ask, work, threads):
    wall, cpu = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(threads) as pool:
        texts = list(pool.map(lambda item: ask(*item), work))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"{label:<28} {len(work) / wall:9.2f} replies/s {1000 * cpu / len(work):8.1f} CPU ms each"
    )
    return texts


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("model", nargs="?", default="local:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--requests", type=int, default=256)
    parser.add_argument("--adapters", type=int, default=3)
    options = parser.parse_args()
    model = choose_model(options.model)
    folder = weights_folder(model)

    def ask(adapter, request):
        return complete(replace(model, adapter=adapter), request, Budget()).text

    ask(None, Request([Turn("user", "Hello")], 1))  # loading is not timed
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"r": 8, "lora_alpha": 1, "target_modules": ["o_proj", "down_proj"]}
        adapters = [
            make_adapter(folder, Path(scratch, f"a{seed}"), seed, **settings)
            for seed in range(options.adapters)
        ]
        work = workload(options.requests, adapters)
        expected = timed("generate, unbatched", plainly(folder, adapters), work[:PLAIN_REQUESTS], 1)
        texts = timed("engine", ask, work, THREADS)
        sampled = [(a, replace(request, temperature=0.7, seed=1)) for a, request in work]
        timed("engine, again but sampled", ask, sampled, THREADS)
        timed("engine, again", ask, work, THREADS)
    same = sum(a == b for a, b in zip(expected, texts, strict=False))
    print(f"{same} of {len(expected)} replies are the same as generate's")


if __name__ == "__main__":
    main()
