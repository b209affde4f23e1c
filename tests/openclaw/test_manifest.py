import json
import re
from pathlib import Path

import pytest

from pondpool.config import load_config
from pondpool.contract.tools import ATOM_TOOLS, TOOLS
from pondpool.openclaw import manifest

UNSAFE = {"oneOf", "allOf", "not", "if", "then", "else", "patternProperties", "format", "$ref"}
UNSAFE |= {"dependencies", "dependentSchemas"}


def breaks_gbnf(schema):
    """The keywords that a grammar for a local model cannot express."""
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    inner += [schema.get("items"), schema.get("additionalProperties")]
    return (UNSAFE & set(schema)).union(*(breaks_gbnf(s) for s in inner if isinstance(s, dict)))


@pytest.mark.parametrize(("name", "text"), manifest.generate().items(), ids=manifest.generate())
def test_generated_files_are_current(name, text):
    written = Path(manifest.__file__).with_name(name).read_text()
    assert written == text, "run: python -m pondpool.openclaw.manifest"


@pytest.mark.parametrize("gateway", [True, False])
@pytest.mark.parametrize("tool", [*TOOLS, *ATOM_TOOLS], ids=lambda tool: tool.name)
def test_every_schema_suits_gbnf(tool, gateway):
    assert not breaks_gbnf(tool.schema(gateway))


def test_the_gbnf_check_finds_keywords_but_not_properties_so_named():
    dates = {"type": "array", "items": {"anyOf": [{"type": "string", "format": "date"}]}}
    assert breaks_gbnf({"properties": {"a": dates, "b": {"oneOf": []}}}) == {"format", "oneOf"}
    assert not breaks_gbnf({"properties": {"format": {"type": "string"}}})


@pytest.mark.parametrize("gateway", [True, False])
def test_the_four_definitions_stay_under_8_kb(gateway):
    listed = [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.schema(gateway)}
        for tool in TOOLS
    ]
    assert len(json.dumps(listed).encode()) < 8000


def keys(schema, place=()):
    for name, rules in schema["properties"].items():
        here = (*place, re.sub("[A-Z]", r"_\g<0>", name).lower())
        yield from keys(rules, here) if "properties" in rules else [(here, rules)]


@pytest.mark.parametrize(("place", "rules"), list(keys(manifest.CONFIG_SCHEMA)), ids=str)
def test_what_the_manifest_lets_through_is_a_setting_that_pondpool_takes(place, rules, home):
    samples = {"string": ["/x"], "boolean": [True], "array": [["pi"]], "object": [{"A": "b"}]}
    edges = [rules[edge] for edge in ("minimum", "maximum") if edge in rules]
    for value in rules.get("enum") or edges or samples[rules["type"]]:
        text = value if isinstance(value, str) else json.dumps(value)
        setting = load_config(
            environ={"HOME": str(home), "_".join(("pondpool", *place)).upper(): text}
        )
        for name in place:
            setting = getattr(setting, name)
        assert setting == value or json.dumps(setting, default=str) == json.dumps(value)


def test_the_backend_has_no_default_in_the_manifest():
    assert "default" not in manifest.CONFIG_SCHEMA["properties"]["pond"]["properties"]["mode"]
