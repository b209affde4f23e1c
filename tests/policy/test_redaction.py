import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondpool.config import ConfigError
from pondpool.policy.redaction import MASK, Redactor, count_masks
from tests.policy.secret_samples import HARMLESS, IN_CONTEXT, TOKENS

redactor = Redactor()
redact, redact_json = redactor.redact, redactor.redact_json
SAMPLES = [text.replace("§", secret) for text, secret in IN_CONTEXT if len(secret) < 200]


def assert_no_part(secret, text):
    pieces = {secret[start : start + 4] for start in range(len(secret) - 3)}
    assert not [piece for piece in pieces if piece in text], text


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:10])
def test_a_token_is_masked_whole_wherever_it_stands(token):
    for frame in ["§", "use § now.", '"§"', "(§)", "é§é", r"line\n§\n", "a=§", "`§`, then"]:
        assert redact(frame.replace("§", token)) == frame.replace("§", MASK)


@pytest.mark.parametrize(("text", "secret"), IN_CONTEXT, ids=[text for text, _ in IN_CONTEXT])
def test_a_secret_known_by_its_context_leaves_no_part(text, secret):
    whole = f"before\n{text.replace('§', secret)}\nafter"
    masked = redact(whole)
    assert masked.startswith("before\n")
    assert masked.endswith("\nafter")
    assert_no_part(secret, masked.replace(text.partition("§")[0], "", 1))
    assert redact(masked) == masked
    assert json.loads(redact_json(json.dumps({"command": whole}))) == {"command": masked}


@pytest.mark.parametrize("text", HARMLESS)
def test_hashes_ids_and_code_stay_readable(text):
    assert redact(text) == text
    assert redact_json(json.dumps([text])) == json.dumps([text])


def test_a_terminals_colours_hide_no_secret():
    on, off = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"
    assert redact(f".env:{on}API_KEY{off}=Zq8vLm3x") == f".env:API_KEY={MASK}"
    assert redact(f"{on}ghp_{off}abcdefghij0123456789") == MASK
    assert json.loads(redact_json(json.dumps([f"{on}password{off}: x1"]))) == [f"password: {MASK}"]


def test_what_surrounds_a_secret_stays():
    assert redact("GET /a?token=abc123&page=2 200") == f"GET /a?token={MASK}&page=2 200"
    assert redact('{"token":"abc","n":1}') == f'{{"token":"{MASK}","n":1}}'
    assert redact("Authorization: Bearer abc") == f"Authorization: Bearer {MASK}"
    assert count_masks(redact("password=abc1 and token=abc2")) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r'{"pass\u0077ord": "abc"}', {"password": MASK}),
        (r'["\u0067hp_abcdefghij0123456789"]', [MASK]),
        ('{"cvv": 123, "n": 1.50}', {"cvv": MASK, "n": 1.5}),
        ('{"token": "abc", "token": null}', {"token": None}),
        ('["run", "--token", "abc", "--fast", "x"]', ["run", "--token", MASK, "--fast", "x"]),
        ('{"command": ["mysql", "-pabc", "a b"]}', {"command": ["mysql", f"-p{MASK}", "a b"]}),
        ('{"cmd":["sshpass","-p","abc1","ssh"]}', {"cmd": ["sshpass", "-p", MASK, "ssh"]}),
        ('{"token": {"kind": "word"}}', {"token": {"kind": "word"}}),
        (json.dumps({"body": json.dumps({"token": "abc"})}), {"body": f'{{"token": "{MASK}"}}'}),
        (r'["\ud83d token=abc1"]', [f"\ud83d token={MASK}"]),
    ],
)
def test_json_stays_json_and_hides_nothing_in_escapes(text, expected):
    masked = redact_json(text)
    assert json.loads(masked.encode()) == expected
    assert "abc" not in masked


def test_broken_or_very_deep_json_is_masked_as_text():
    assert redact_json('{"token": "abc') == f'{{"token": "{MASK}'
    assert "abc" not in redact_json("[" * 50_000 + '{"token": "abc"}' + "]" * 50_000)


pieces = st.sampled_from([*SAMPLES, *TOKENS[:9], *HARMLESS, MASK, *" \n\"'\\=:&"])
texts = st.lists(pieces | st.text(max_size=4), max_size=8).map("".join)


@given(texts)
def test_redaction_is_idempotent(text):
    assert redact(redact(text)) == redact(text)


@given(st.dictionaries(texts, texts | st.integers() | st.lists(texts, max_size=2), max_size=3))
def test_json_stays_valid(value):
    assert isinstance(json.loads(redact_json(json.dumps(value))), dict)


@pytest.mark.timeout(120)  # each takes about a second, and would take hours if quadratic
@pytest.mark.parametrize(
    "unit",
    ["key=", "token: a ", 'token="', "\\", "a", "A1", "a.", "://a:", "redis://a:", "curl -u ",
     "cookie: a=b;", "authorization: a ", "eyJ", "--token ", "-----BEGIN PRIVATE KEY-----",
     "mysql ", "mysql -pa ", "ENV a:", "\x1b[1", "zip -x sshpass -p a -x ", "redis-cli -h '",
     "machine a login ", "default login a password ", "password for ", "密码", "a,password\n",
     "|password", "echo a | ", "echo '",
     "sudo -S ", "curl '", 'get("token", "', "a:1234:b:c:", "${token:-"],
)  # fmt: skip
def test_repetition_cannot_stall_it(unit):
    text = unit * (100_000 // len(unit))
    assert redact(f"{text}\n\n{TOKENS[3]}").endswith(MASK)


def test_a_users_pattern_masks_all_that_it_matches():
    own = Redactor([r"(?i)badge-(\d+)", r"池\p{Han}+", "red"])
    assert own.redact("BADGE-77 池塘 token=abc1") == f"{MASK} {MASK} token={MASK}"
    assert own.redact(f"a {MASK} b") == f"a {MASK} b"
    assert json.loads(own.redact_json(json.dumps(["池塘"]))) == [MASK]


@pytest.mark.parametrize("pattern", ["(", r"(?<=a)b", r"(a)\1", "a*", "", r"\C"])
def test_a_bad_pattern_is_named(pattern):
    with pytest.raises(ConfigError, match=r"redaction\.patterns") as caught:
        Redactor([pattern])
    assert repr(pattern) in str(caught.value)


def test_the_fingerprint_follows_the_patterns_but_not_their_order():
    assert Redactor(["a", "b"]).fingerprint == Redactor(["b", "a"]).fingerprint
    assert Redactor(["a"]).fingerprint != redactor.fingerprint
