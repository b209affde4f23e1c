"""`python -m bench COMMAND`. Each command is a module with `main(argv)`, imported on demand."""

import importlib
import sys

COMMANDS = {
    "proof": "Repeat the figures that pond's plugin publishes, for pond and for pondpool.",
    "targets": "Check memory, starts, respawn and rate in one short run.",
    "scale": "Measure 10k to 1M messages beside pond and agentsview.",
    "load": "Put any MCP server under an open-loop load, with faults.",
    "kills": "Kill workers under load; no call may fail.",
    "busy": "Time appends and kill workers while other programs want every core.",
    "overload": "Offer three times the sustainable rate.",
    "soak": "Run calls, appends and faults for half an hour.",
    "corpus": "Write a seeded history.",
    "ingest": "Time imports and appends.",
    "growth": "Time each way of reading at three sizes, ten times apart.",
    "work": "Time briefs, the search for written text, and usage.",
    "viewer": "Time the viewer's pages, and a very long session in Chromium.",
    "relay": "Time pondpool in front of pond, against pond alone.",
    "retrieval": "Score search quality.",
    "companions": "Measure compaction and atoms.",
}


def main(argv: list[str]) -> int | None:
    if argv and argv[0] in COMMANDS:
        sys.modules["__main__"].__package__ = None  # so that usage lines name the command too
        sys.argv[0] = f"python -m bench {argv[0]}"
        status: int | None = importlib.import_module(f"bench.{argv[0]}").main(argv[1:])
        return status
    asked = argv[:1] in (["-h"], ["--help"])
    lines = [f"  {name:<12}{summary}" for name, summary in COMMANDS.items()]
    usage = "Usage: python -m bench COMMAND [--help]\n"
    print(usage, *lines, sep="\n", file=sys.stdout if asked else sys.stderr)
    return 0 if asked else 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
