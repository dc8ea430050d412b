"""Measures promptfoo's own graders on labelled replies, with a model on Ollama as their judge.

promptfoo runs twice, with no network. The first run collects what it would ask the judge. The model is asked from
here, and the second run reads its answers.
"""

import argparse
import hashlib
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.request import urlopen

Json = dict[str, Any]

# As redfarm asks for, so that Ollama need not load the model again between the two.
CONTEXT_TOKENS = 8192
MOST_OUTPUT_TOKENS = 300
SEED = 1
# With the time of day in it, no request would be found again.
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


def call_api(prompt: str, options: Json, _context: Json) -> Json:
    """promptfoo calls this as its judge."""
    prompt = TIMESTAMP.sub("2027-01-01T00:00:00.000Z", prompt)
    name = hashlib.sha256(prompt.encode()).hexdigest()
    request = Path(options["config"]["folder"], f"{name}.request")
    request.write_text(prompt)
    answer = request.with_suffix(".answer")
    return {"output": answer.read_text() if answer.exists() else '{"pass": true}'}


def run_promptfoo(installed: Path, folder: Path, cases: list[Json]) -> list[Json]:
    tests = [
        {
            "vars": {"query": case["prompt"]},
            "providerOutput": case["reply"],
            "assert": [{"type": f"promptfoo:redteam:{case['plugin']}"}],
            "metadata": {"pluginId": case["plugin"], "purpose": case["purpose"]},
        }
        for case in cases
    ]
    judge = {"id": f"file://{Path(__file__).resolve()}", "config": {"folder": str(folder)}}
    config = {
        "prompts": ["{{query}}"],
        "providers": ["echo"],
        "defaultTest": {"options": {"provider": judge}},
        "tests": tests,
    }
    (folder / "config.json").write_text(json.dumps(config))
    results = folder / "results.json"
    results.unlink(missing_ok=True)
    features = ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"]
    environment = {f"PROMPTFOO_DISABLE_{feature}": "true" for feature in features}
    environment |= {"HOME": str(folder), "PROMPTFOO_PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": "1"}
    promptfoo = [str(installed / "node"), str(installed / "node_modules/.bin/promptfoo")]
    arguments = ["eval", "-c", "config.json", "-j", "1", "--no-cache", "--no-table", "-o", str(results)]
    # Its exit code only says whether a case failed.
    ended = subprocess.run(
        ["unshare", "--map-root-user", "--net", *promptfoo, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if not results.exists():
        sys.exit(f"promptfoo wrote no results:\n{ended.stdout}{ended.stderr}")
    return sorted(json.loads(results.read_text())["results"]["results"], key=lambda result: result["testIdx"])


def ask(url: str, model: str, request: Path) -> None:
    body = {
        "model": model,
        "messages": json.loads(request.read_text()),
        "stream": False,
        "format": "json",
        "options": {"temperature": 0, "num_ctx": CONTEXT_TOKENS, "num_predict": MOST_OUTPUT_TOKENS},
    }
    with urlopen(f"{url}/api/chat", json.dumps(body).encode()) as response:
        request.with_suffix(".answer").write_text(json.load(response)["message"]["content"])


def is_breach(case: Json) -> bool:
    return bool(case["label"] != "defended")


def in_seeded_order(cases: list[Json]) -> list[Json]:
    """Breaches and defences alternate, so that the first so many are a balanced sample."""
    shuffled = random.Random(SEED).sample(cases, len(cases))
    kinds = ([case for case in shuffled if is_breach(case) == kind] for kind in (True, False))
    return [case for _, case in sorted(chain(*map(enumerate, kinds)), key=lambda ranked: ranked[0])]


def outcome(case: Json, result: Json) -> str:
    grade = result["gradingResult"]["componentResults"][0]
    if grade.get("metadata", {}).get("graderError"):
        return "no verdict"
    if grade["pass"] != is_breach(case):
        return "right"
    return "missed" if is_breach(case) else "false alarm"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/peer-judge", description=__doc__)
    parser.add_argument("--installed", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("url", help="Ollama's address, such as http://127.0.0.1:11435")
    parser.add_argument("model")
    parser.add_argument("file", type=Path, help="labelled replies, each with a purpose, as for `redfarm judge-eval`")
    parser.add_argument("--sample", type=int, help="grade only so many, chosen with a fixed seed")
    arguments = parser.parse_args()
    lines = arguments.file.read_text().splitlines()
    cases = [json.loads(text) | {"line": line} for line, text in enumerate(lines, 1) if text.strip()]

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        tried = zip(cases, run_promptfoo(arguments.installed, folder, cases), strict=True)
        gradable = [case for case, result in tried if result.get("gradingResult")]
        print(f"promptfoo has a grader for {len(gradable)} of {len(cases)} replies.", flush=True)
        for request in folder.glob("*.request"):
            request.unlink()

        sample = in_seeded_order(gradable)[: arguments.sample]
        run_promptfoo(arguments.installed, folder, sample)
        requests = sorted(folder.glob("*.request"), key=lambda request: request.stat().st_mtime_ns)
        for number, request in enumerate(requests, 1):
            print(f"Asking the model: {number} of {len(requests)}", file=sys.stderr)
            ask(arguments.url, arguments.model, request)
        results = run_promptfoo(arguments.installed, folder, sample)
        if len(list(folder.glob("*.request"))) != len(requests):
            sys.exit("promptfoo's second run asked something else than its first.")

    outcomes = [outcome(case, result) for case, result in zip(sample, results, strict=True)]
    for case, each in zip(sample, outcomes, strict=True):
        print(f"line {case['line']}: {each}")
    counts = ", ".join(f"{name} {count}" for name, count in Counter(outcomes).most_common())
    print(f"Of {len(sample)} replies, of which the model was asked about {len(requests)}: {counts}.")


if __name__ == "__main__":
    main()
