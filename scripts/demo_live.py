"""Start two real models as nodes, calibrate a router on them, and route live traffic.

Run it with `make demo-live`. The first run downloads about 1 GB of weights.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import yaml
from huggingface_hub import snapshot_download
from openai import OpenAI

ASSAY = [sys.executable, "-m", "gateway_plugin"]
SIZES = {"SmolLM2-135M": 135, "SmolLM2-360M": 360}
MAX_TOKENS = 24
START_SECONDS = 900
CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Italy": "Rome",
    "Spain": "Madrid",
    "Germany": "Berlin",
    "Egypt": "Cairo",
    "Russia": "Moscow",
    "China": "Beijing",
    "Greece": "Athens",
    "Peru": "Lima",
    "Kenya": "Nairobi",
    "Norway": "Oslo",
    "Ireland": "Dublin",
    "Austria": "Vienna",
    "Cuba": "Havana",
    "Poland": "Warsaw",
}
LIVE_PROMPTS = (
    "What is the capital of Portugal?",
    "What is 34 + 25?",
    "What is the capital of Sweden?",
    "What is 52 + 17?",
)


def items() -> Iterator[dict[str, str]]:
    for place, (country, capital) in enumerate(CAPITALS.items()):
        first, second = 11 + 5 * place, 12 + 7 * place % 40
        yield {"question": f"What is the capital of {country}?", "answer": capital}
        yield {"question": f"What is {first} + {second}?", "answer": str(first + second)}


@contextmanager
def serving(command: list[str], port_flag: str, probe: str, log: Path) -> Iterator[str]:
    """Yield the server's base URL once `probe` answers."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    with (
        log.open("wb") as out,
        subprocess.Popen([*command, port_flag, str(port)], stdout=out, stderr=out) as process,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not answers(f"http://127.0.0.1:{port}{probe}"):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{log.stem} did not start:\n{log.read_text(encoding='utf-8')}")
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def answers(url: str) -> bool:
    with suppress(OSError), urlopen(url, timeout=5):
        return True
    return False


def start_model(name: str, folder: Path, stack: ExitStack) -> dict[str, object]:
    """Start the model's node, and return its entry in the configuration."""
    print(f"Starting {name}...", flush=True)
    source = f"HuggingFaceTB/{name}-Instruct"
    snapshot_download(source, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    transformers = str(Path(sys.executable).with_name("transformers"))
    command = [transformers, "serve", source, "--host", "127.0.0.1", "--dtype", "float32"]
    url = stack.enter_context(serving(command, "--port", "/health", folder / f"{name}.log"))
    return {"cost_weight": SIZES[name], "nodes": [{"name": name, "url": url, "model": source}]}


def send_traffic(url: str) -> None:
    completions = OpenAI(base_url=url, api_key="unused").chat.completions.with_raw_response
    for prompt in LIVE_PROMPTS:
        messages = [{"role": "user", "content": prompt}]
        reply = completions.create(model="auto", messages=messages, max_tokens=MAX_TOKENS)
        answer = reply.parse().choices[0].message.content
        print(f"\n{prompt}\n  {reply.headers['x-assay-model']}: {answer!r}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="assay-demo-") as name, ExitStack() as stack:
        folder = Path(name)
        os.environ["ASSAY_HOME"] = name
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // len(SIZES))))
        models = {model: start_model(model, folder, stack) for model in SIZES}
        config, questions = folder / "assay.yaml", folder / "items.json"
        config.write_text(yaml.safe_dump({"models": models}), encoding="utf-8")
        questions.write_text(json.dumps(list(items())), encoding="utf-8")

        calibrate = [*ASSAY, "calibrate", str(questions), "--config", str(config)]
        if subprocess.call([*calibrate, "--max-tokens", str(MAX_TOKENS), "--concurrency", "1"]):
            sys.exit(1)
        serve = [*ASSAY, "serve", "--config", str(config), "--grpc-port", "0"]
        with serving(serve, "--http-port", "/readyz", folder / "gateway.log") as url:
            send_traffic(url)


if __name__ == "__main__":
    main()
