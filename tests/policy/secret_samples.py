"""Made-up secrets of every kind, and text that only looks like one.

Tokens are put together here, so that no scanner takes this file for a leak.
"""

import random
import string

_random = random.Random(3)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(_random.choices(alphabet, k=length))


def digits(length):
    return noise(length, string.digits)


def hexadecimal(length):
    return noise(length, "0123456789abcdef")


PREFIXES = """
    sk- sk-ant-api03- sk-proj- ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gloas- gldt- glcbt-64_
    glptt- glft- glimt- glagent- glwt- glsoat- glffct- glrt- glrtr- GR1348941 xoxb- xoxp- xoxa-
    xoxr- xoxs- xapp- gsk_ AIza ya29. 1//0 pplx- fal_ fc- bb_live_ gAAAA sk_live_ sk_test_ rk_live_
    npm_ pypi- dop_v1_ doo_v1_ dor_v1_ dp.ct. dp.pt. dp.sa. dp.scim. dp.audit. dp.st. dp.st.dev.
    dckr_pat_ dckr_oat_ ddp_ ddw_ glsa_ glc_eyJ nfp_ CFPAT- ATBB BBDC- HRKU-AA apify_api_ fio-u- am_
    sk_ tvly- exa_ syt_ retaindb_ hsk- mem0_ brv_ xai- fw- fw_ fpk_ AKID LTAI hf_ api_org_ r8_
""".split()  # noqa: SIM905

TOKENS = [
    *(prefix + noise(64) for prefix in PREFIXES),
    "AKIA" + noise(16, string.ascii_uppercase + string.digits),
    "ASIA" + noise(16, string.ascii_uppercase + string.digits),
    "bkua_" + hexadecimal(40),
    "sbp_" + hexadecimal(40),
    "dapi" + hexadecimal(32) + "-2",
    f"CCIPAT_{noise(22)}_{hexadecimal(40)}",
    f"ATATT{noise(60)}={noise(8)}",
    f"ATCTT3xFfG{noise(60)}={noise(8)}",
    "pat-na1-" + "-".join(map(hexadecimal, (8, 4, 4, 4, 12))),
    f"FlyV1 fm2_{noise(70)},fm2_{noise(50)}==",
    f"SG.{noise(22)}.{noise(43)}",
    f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}",
    f"{digits(10)}:{noise(35)}",
    f"glrt-{noise(30)}.01.{hexadecimal(9)}",
    f"{noise(19)}/{noise(19)}7",
]

_KEY = "\n".join([noise(64), noise(64), noise(10) + "=="])
_DASHES = "-" * 5


def _pem(edge, kind="RSA "):
    return f"{_DASHES}{edge} {kind}PRIVATE KEY{_DASHES}"


# Each text, and the secret for its `§`.
IN_CONTEXT = [
    *(
        (text, noise(20) + "4")
        for text in [
            "OPENAI_API_KEY=§",
            "export SERVICE_TOKEN='§'",
            'STRIPE_KEY: "§"',
            "PGPASSWORD=§ psql",
            "DB_PASSWD = §",
            r"env MY_SECRET=\"§\" run",
            "password=§",
            "API_KEY_PROD=§",
            "SECRET_KEY_2=§",
            "password1=§",
            "**Password:** §",
            "**API key**: `§`",
            "API key: §",
            "password：§",
            "<password>§</password>",
            '{"name": "DB_PASSWORD", "value": "§"}',
            "- name: DB_PASSWORD\n  value: §",
            "define('DB_PASSWORD', '§');",
            "ENV API_TOKEN §",
            "aws configure set aws_secret_access_key §",
            "npm config set //registry.test/:_authToken §",
            "mysql -u root -p§ shop",
            "sshpass -p '§' ssh host",
            "docker login -u me -p §",
            "CREATE USER me WITH PASSWORD '§';",
            "CREATE USER me IDENTIFIED BY '§';",
            "(pass=§ and",
            "  password: §",
            "db.password = §",
            "smtp_pass: §",
            "api_key:\n  §",
            '"secret":\n    "§",',
            "client-secret: §",
            "key_material = `§`",
            "Server=db;Uid=sa;Pwd=§",
            'password: str = "§"',
            'const apiKey: string = "§";',
            'token := "§"',
            "'password' => '§',",
            'os.environ["API_KEY"] = "§"',
            'connect(user="me", password="§")',
            '{"apiKey": "§", "n": 1}',
            '{"refresh_token":"§"}',
            '{"raw_secret":"§"}',
            '{"secret_input":"§"}',
            '{"SecretAccessKey":"§"}',
            '{"sharedPaymentToken":"§"}',
            '{"cookie":"§"}',
            r"{\"password\":\"§\"}",
            r"{\\\"token\\\": \\\"§\\\"}",
            "{'authToken': '§'}",
            "run --token § --verbose",
            "run --api-key=§",
            'run --client-secret "§"',
            "Authorization: Bearer §",
            "authorization: basic §",
            "Authorization: Bot §",
            "Authorization: §",
            "Proxy-Authorization: Negotiate §",
            'Authorization: Digest username="me", response="§"',
            "Authorization: AWS4-HMAC-SHA256 Credential=x/y, Signature=§",
            '{"Authorization": "Bearer §"}',
            "use Bearer § for it",
            "curl -H 'X-Api-Key: §'",
            "x-goog-api-key: §",
            "X-OpenClaw-Token=§",
            "x-pomerium-jwt-assertion: §",
            "Cookie: theme=dark; sid=§",
            'Cookie: a="b"; sid=§',
            "Set-Cookie: sid=§; Path=/; HttpOnly",
            "curl -s -b 'sid=§' localhost",
            "curl -u me:§ localhost",
            "curl -u me:§ localhost && curl -u you:other localhost",
            "curl -s \\\n  --user me:§ localhost",
            "_gitlab_session=§",
            "https://example.test/a?access_token=§&page=2",
            "https://example.test/a?page=2&key=§",
            "https://example.test/a?code=§#top",
            "https://example.test/a?X-Amz-Signature=§",
            "session=§&user=me",
            "grant_type=x&client%5Fsecret=§",
            "https://me:§@example.test/",
            "redis://:§@localhost",
            "https://hooks.slack.com/services/T0001/B0001/§",
        ]
    ),
    ('{"auth": "§"}', noise(24)),
    ("client-key-data: §", noise(64)),
    ("https://§@example.test/pond.git", hexadecimal(40)),
    ("password=§", "swordfish"),
    ("password = §", "swordfish"),
    ("password=§", "my_own_password"),
    ("db_password: §", "blue.green.frog"),
    ("run --token §", "blue.green.frog"),
    ("POSTGRES_PASSWORD=§", "my_secret"),
    ("password: §\nuser: me", "correct horse battery staple"),
    ('password="§"', r"two wordz \" quoted"),
    ("password=§", "p@ss&w0rd#x,y;z!'q"),
    ("password=§", "$2b$12$Zq7Zq7Zq7"),
    ("password=§", "pässwörd池塘🐸"),
    ("password: |\n  §\nuser: me", "first9line\n  second9line"),
    ('secret = """§"""', "first9line\nsecond9line"),
    ("token=§", noise(5000)),
    ('token="§"', noise(5000)),
    ("api_key=§", hexadecimal(40)),
    ("token: §", "0b9f6f0e-7d53-4c1a-9a57-3f2e8f1c6d42"),
    ('{"cardNumber":§,"n":1}', digits(16)),
    ("cvv=§", "9731"),
    ("postgres://app:§@db/main", "Zq7/x@yZq8"),
    ("https://discord.com/api/webhooks/§", f"{digits(18)}/{noise(68)}"),
    ("discord bot: §", f"{noise(23)}1.{noise(6)}.{noise(27)}"),
    ("https://api.telegram.org/bot§/getMe", f"{digits(10)}:{noise(35)}"),
    (f"{_pem('BEGIN')}\n§\n{_pem('END')}", _KEY),
    (f"{_pem('BEGIN', '')}\\n§\\n{_pem('END', '')}", _KEY.replace("\n", "\\n")),
    (f"-{_pem('BEGIN', 'OPENSSH ')}\n-§\n-{_pem('END', 'OPENSSH ')}", _KEY.replace("\n", "\n-")),
    (f"{_pem('BEGIN')}\n§", _KEY),
    (f"§\n{_pem('END')}", _KEY),
]

HARMLESS = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "sha256:" + hexadecimal(64),
    "session 0b9f6f0e-7d53-4c1a-9a57-3f2e8f1c6d42",
    "sessionKey: agent:main:telegram:group:-1005001",
    "session_id=0b9f6f0e-7d53-4c1a-9a57-3f2e8f1c6d42",
    "agent:main:subagent:0b9f6f0e-7d53-4c1a-9a57-3f2e8f1c6d42",
    "agent:main:telegram:direct:100100100:0b9f6f0e-7d53-4c1a-9a57-3f2e8f1c6d42",
    "src/main/java/com/example/PondServiceIm1",
    "AbstractSingletonProxyFactoryBeanHelper2",
    "token = get_token()",
    "token = tokens[0]",
    "token = await fetchToken(url);",
    "self.token = token",
    "const password = req.body.password;",
    'API_KEY = os.environ["API_KEY"]',
    "const API_KEY = process.env.API_KEY;",
    "login(user, password=password, token=access_token)",
    "def login(password: str, token: str | None = None):",
    "token: Optional[str]",
    "password: string;",
    "secret: Option<String>,",
    "if password == other:",
    "if (token === expected) {",
    "tokens.map(token => token.text)",
    "Token::Comma",
    "max_tokens=4096, input_tokens: 12",
    '{"cost_per_token": 0.000003}',
    "if not token:\n    return utf8",
    'class Token:\n    """A word."""',
    "sorted(rows, key=len)",
    '{"key": "name", "code": "ENOENT"}',
    'PRIMARY_KEY = "id"',
    "API_KEY=$API_KEY",
    'TOKEN="${GITHUB_TOKEN}"',
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "--token <token>",
    "pass --token or --password",
    "PWD=/home/me/pond",
    'input("Password: ")',
    '"Authorization": f"Bearer {token}"',
    'curl -H "Authorization: Bearer $TOKEN"',
    "postgres://app:${DB_PASSWORD}@db/main",
    "http://localhost:8080/@scope/name",
    "git@example.test:team/pond.git",
    "exit code: 1, status_code=404",
    "12 tests pass: all green",
    "bypass=always",
    "second_pass = 2",
    "fetch(url, {credentials: 'include'})",
    "token: CancellationToken",
    "api_key=OPENAI_API_KEY",
    "mysql -u root -p shop && mkdir -pv out",
    "docker login -u me --password-stdin",
    "<password>${env.PASSWORD}</password>",
    "- name: DB_PASSWORD\n  valueFrom:",
    "**Password:** the one that you chose",
    "\x1b[31mred\x1b[0m stays red",
    "task-management-system and disk-usage-report",
    "npm_config_registry, hf_hub_download, sk_buff_head_init",
    "password: The one that the user typed.",
    f'text.startswith("{_pem("BEGIN")}") and more',
    "明天开项目评审会议 🐸",
]
