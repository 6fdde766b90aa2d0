"""examples/chat.py, on a tiny random model in a folder."""

import io
import json
import re
import runpy
import sys

import chat
import jax
import jax.numpy as jnp
import llama_reference
import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models

VOCABULARY = ["<|im_start|>", "<|im_end|>", "\n", *map(chr, range(32, 127))]
CONFIG = {
    "model_type": "llama",
    "tie_word_embeddings": True,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "eos_token_id": 1,
}
LAYER = {
    "input_layernorm": (64,),
    "self_attn.q_proj": (64, 64),
    "self_attn.k_proj": (32, 64),
    "self_attn.v_proj": (32, 64),
    "self_attn.o_proj": (64, 64),
    "post_attention_layernorm": (64,),
    "mlp.gate_proj": (96, 64),
    "mlp.up_proj": (96, 64),
    "mlp.down_proj": (64, 96),
}


@pytest.fixture
def tensors(tmp_path):
    """Saves the model in tmp_path, and returns its weights."""
    rng = np.random.default_rng(0)
    shapes = {f"layers.{i}.{name}": shape for i in range(2) for name, shape in LAYER.items()}
    tensors = {}
    for name, shape in (shapes | {"embed_tokens": (len(VOCABULARY), 64), "norm": (64,)}).items():
        weight = rng.normal(len(shape) == 1, 0.15, shape)
        weight[0] = 0  # a row whose scale is zero
        tensors[f"model.{name}.weight"] = weight.astype(jnp.bfloat16)
    save_file(tensors, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(VOCABULARY)}, []))
    tokenizer.add_special_tokens(VOCABULARY[:2])
    tokenizer.decoder = decoders.Fuse()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tensors


@pytest.fixture
def run(tensors, tmp_path, monkeypatch):
    def run(text, *options):
        monkeypatch.setattr(sys, "argv", ["chat.py", "--model", str(tmp_path), *options])
        monkeypatch.setattr(sys, "stdin", io.StringIO(text))
        chat.main()

    return run


@pytest.mark.parametrize("kind", ["bf16", "int8", "int4"])
def test_cached_decoding_agrees_with_a_full_pass(tensors, tmp_path, kind):
    config, _, weights = chat.load(str(tmp_path), kind)
    conversation = chat.Conversation(config, weights, context=30)
    tokens = np.random.default_rng(1).integers(len(VOCABULARY), size=30).tolist()
    expected = llama_reference.logits(CONFIG, tensors, kind, tokens)
    for end in (1, 12, 13, 14, 30):
        logits = conversation.read(tokens[conversation.length : end])
        assert_allclose(logits, expected[end - 1], atol=1e-4, equal_nan=False)


def test_each_reply_continues_the_whole_conversation(run, tensors, capsys):
    run("Hello\n\nAgain\n", "--tokens", "4")
    text, expected = chat.SYSTEM, ""
    for message in ("Hello", "Again"):
        text += chat.TURN.format(message)
        for _ in range(4):
            tokens = [VOCABULARY.index(t) for t in re.findall(r"<\|\w+\|>|.|\n", text)]
            word = VOCABULARY[llama_reference.logits(CONFIG, tensors, "bf16", tokens)[-1].argmax()]
            text, expected = text + word, expected + word
        expected += f"\n[4 tokens on {jax.devices()[0]!r}]\n"
    assert re.sub(r", [\d.]+ tokens a second", "", capsys.readouterr().out) == expected


@pytest.mark.parametrize("message", ["Hello", "Hello" * 20], ids=["by the reply", "by the message"])
def test_a_full_context_is_an_error(run, message):
    with pytest.raises(SystemExit, match="the context of 110 tokens is full"):
        run(message, "--context", "110")


def test_a_missing_folder_is_an_error(run, tmp_path):
    with pytest.raises(SystemExit, match="neither a folder nor a hub name"):
        run("Hello", "--model", str(tmp_path / "absent"))


def test_a_folder_that_lacks_a_file_is_an_error(run, tmp_path):
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(SystemExit, match="it has no tokenizer"):
        run("Hello")


def test_another_kind_of_model_is_an_error(run, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"model_type": "gpt2"}))
    with pytest.raises(SystemExit, match="its model_type is gpt2"):
        run("Hello")


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(SystemExit, match=r"tokenizers.*pip install"):
        runpy.run_path(chat.__file__)
