"""examples/chat.py, on the real weights, which it downloads."""

import subprocess
import sys
from pathlib import Path

import chat
import llama_reference
import pytest
from huggingface_hub import snapshot_download
from numpy.testing import assert_allclose
from safetensors.numpy import load_file

pytestmark = pytest.mark.parametrize("kind", ["bf16", "int8", "int4"])


def test_the_logits_agree_with_numpy(kind):
    folder = Path(snapshot_download(chat.MODEL, allow_patterns=chat.FILES))
    config, tokenizer, weights = chat.load(str(folder), kind)
    tokens = list(tokenizer.encode(chat.SYSTEM + chat.TURN.format("What is a compiler?")).ids)
    ours = chat.Conversation(config, weights, context=64).read(tokens)
    theirs = llama_reference.logits(config, load_file(folder / "model.safetensors"), kind, tokens)
    print(f"{kind}: the logits differ by at most {abs(ours - theirs[-1]).max():.1e}")
    assert_allclose(ours, theirs[-1], atol=1e-3, equal_nan=False)


def test_it_answers_and_remembers(kind):
    command = [sys.executable, chat.__file__, "--weights", kind, "--tokens", "24"]
    questions = "What is the capital of France?\nWhich river runs through that city?\n"
    output = subprocess.check_output(command, input=questions, text=True)
    print(output)
    first, second, _ = output.split("tokens a second]")
    assert "Paris" in first and "on XlaExecDevice" in first
    assert "Seine" in second
