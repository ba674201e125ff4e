"""Print how Salt reads generated command-line arguments, one JSON row each.

Run it with Salt's Python: record_typing.py COUNT > salt-typing.jsonl
A row is [argument, args, kwargs], or [argument] if JSON cannot carry Salt's answer.
"""

import json
import math
import random
import sys

import salt.utils.args

VOCABULARY = (
    "0 1 -1 +1 007 010 08 0644 00 0_ 0_7 -010 +0 -0 0x1F 0x_ 0X1 0b11 0b_ 0o17 1_000 -1_0 "
    "1.10 1. .5 -.5 1e3 1.0e+3 1.0e3 1_0.5 1:2 1:60 -1:02:3 1:2.5 01:30 1.2.3 .inf .NaN "
    "9223372036854775807 9223372036854775808 20261225103726027772 1.0e+999 "
    "yes No ON off y n True tRUE null Null ~ None none 2024-01-02 2024-01-02T03:04:05Z "
    "a b web01 é a-b a.b /etc/x http://h/p?q=1 = << --- ... ! | > # * & % @ ` - ? :"
)
WORDS = VOCABULARY.split()
MARKS = [*"[]{},:'\"#=-?!&*|>\\_. \t\n", " ", ", ", ": ", " #", "- ", "!!str ", "&a ", "*a"]
NAMES = ["k", "_k", "a.b-c", "é", "1k", "k ", "", "k=", "-k", "²"]


def flow(rng: random.Random, depth: int) -> str:
    """Return well-formed YAML, mostly."""
    choice = rng.randrange(6 if depth else 4)
    word = rng.choice(WORDS)
    if choice < 3:
        return word
    if choice == 3:
        return rng.choice(["'%s'", '"%s"', '"%s\\n\\x23"', "%s x"]) % word
    items = [flow(rng, depth - 1) for _ in range(rng.randrange(3))]
    if choice == 4:
        return "[" + rng.choice([",", ", "]).join(items) + "]"
    keys = ["a", "b", '"c"', "<<", word]
    pairs = [rng.choice(keys) + rng.choice([": ", ": ", ":"]) + item for item in items]
    return "{" + ", ".join(pairs) + "}"


def argument(rng: random.Random) -> str:
    """Return YAML, damaged YAML or noise, sometimes after a name."""
    style = rng.randrange(4)
    if style == 0:
        text = "".join(rng.choice(rng.choice([WORDS, MARKS])) for _ in range(rng.randint(1, 4)))
    else:
        text = rng.choice(["%s", "[%s]", "{a: %s}"]) % flow(rng, 2)
    if style == 1:
        cut = rng.randint(0, len(text))
        text = text[:cut] + rng.choice(MARKS) + text[cut:]
    return rng.choice(NAMES) + "=" + text if rng.randrange(4) == 0 else text


def portable(value: object) -> object:
    """Return the value as it crosses the wire, or raise ValueError."""
    if isinstance(value, list):
        return [portable(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: portable(item) for key, item in value.items()}
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise ValueError(value)


def answer(text: str) -> list[object]:
    """Read the argument as the salt command does, and then as the minion does."""
    sent, kwargs = salt.utils.args.parse_input([text], condition=False)
    if sent:
        kwargs = salt.utils.args.parse_input(sent, condition=False)[1]
    try:
        return [text, portable([] if kwargs else sent), portable(kwargs)]
    except (ValueError, RecursionError):
        return [text]


def main() -> None:
    rng = random.Random(1)
    texts = dict.fromkeys(WORDS)
    while len(texts) < int(sys.argv[1]):
        texts[argument(rng)] = None
    for text in texts:
        print(json.dumps(answer(text), ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main()
