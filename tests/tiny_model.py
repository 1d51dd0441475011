"""A tiny, randomly initialised chat model, made on the spot: nothing is downloaded."""

from pathlib import Path

# Like SmolLM2's, it puts in a system prompt of its own when it is given none.
TEMPLATE = (
    "{% if messages[0].role != 'system' %}<|open|>system\nBe tiny.<|close|>\n{% endif %}"
    "{% for m in messages %}<|open|>{{ m.role }}\n{{ m.content }}<|close|>{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|open|>assistant{{ '\n' }}{% endif %}"
)
CONTEXT = 1024


def make_tiny_model(folder: Path, kind: str = "llama", **settings) -> Path:
    """A token is a byte. Use it as `choose_model(f"local:{folder}")`."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    symbols = ["<|open|>", "<|close|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    bytewise = Tokenizer(models.BPE({symbol: n for n, symbol in enumerate(symbols)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    PreTrainedTokenizerFast(
        tokenizer_object=bytewise,
        bos_token="<|open|>",
        eos_token="<|close|>",
        chat_template=TEMPLATE,
    ).save_pretrained(folder)
    sizes = {
        "vocab_size": len(symbols),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": CONTEXT,
        "initializer_range": 0.2,  # large, so that what it says depends on what it is told
    }
    tokens = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(kind, **sizes | tokens | settings)
    )
    model.to(torch.bfloat16).save_pretrained(folder)
    return folder


def make_adapter(base: Path, folder: Path, seed: int, **settings) -> Path:
    """A random LoRA adapter, written by peft."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    usual = {"r": 4, "lora_alpha": 8, "target_modules": "all-linear", "init_lora_weights": False}
    torch.manual_seed(seed)
    get_peft_model(model, LoraConfig(**usual | settings)).save_pretrained(folder)
    return folder
