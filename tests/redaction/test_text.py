"""Hard lines give nothing away, and real errors stay recognisable."""

import base64
import html
import json
import random
import re
import string
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.logs.comparison import compare_entries
from connectors.logs.model import LogEntry, Period
from connectors.redaction.policy import Policy
from connectors.redaction.text import redact

# Places that say that a value follows. Even words of the vocabulary must not show there.
VALUE_PLACES = [
    "login failed password={} retry",
    "login failed, DB_PASSWORD: {}",
    "PGPASSWORD={} psql failed",
    '{{"level":"error","dbPass":"{}","n":1}}',
    "bad config {{'api_key': '{}'}}",
    "bad config {{Name:x Password:{} Age:3}}",
    'bad config Config {{ password: Some("{}") }}',
    'bad input ["password"]=> string(11) "{}"',
    "the passphrase is {}",
    "wrong password {} for the database",
    "login with password {} failed",
    "rejected <wsse:Password Type='x'>{}</wsse:Password>",
    "rejected <user><lastName>{}</lastName></user>",
    "rejected <answer>{}</answer>",
    "Command '['backup', '--password', '{}']' failed",
    "UPDATE `users` SET `pin` = '{}' WHERE id = 4",
    "INSERT INTO users (a, b) VALUES ('x', '{}')",
    "DETAIL: Key (last_name)=({}) already exists.",
    "DETAIL: Failing row contains (4, {}, null).",
    "cannot save Customer(fullName={}, id=4)",
    "cannot ship, billing_address: {}",
    'cannot ship {{"to":{{"geo":{{"lat":1}},"line1":"{}"}}}}',
    "request failed rawHeaders: [ 'Host', 'api', 'X-Api-Key', '{}' ]",
    "request failed headers=map[X-Auth-Token:[{}]]",
    "request failed Authorization: Token {}",
    "request failed Cookie: theme=dark; id={}",
    "Server=db;Pwd={};Port=1 failed",
    "security answer: {}",
    "ERROR '{}' is not valid",
    "cannot send: I lost the {}",
    "cannot send: I am late, do not tell the {}",
    "binding parameter [2] as [VARCHAR] - [{}]",
    "no match ({}) in the list",
    "no results for search {}",
    "ошибка входа, ПАРОЛЬ: {}",
    "登录失败,密码为{}",
    "Anmeldung mit Passwort={}",
]
# Likewise, for a value without spaces.
WORD_PLACES = [
    "cannot connect to postgres://app:{}@db:5432/shop",
    "cannot connect to app:{}@tcp(db:3306)/shop",
    "cannot connect to jdbc:oracle:thin:scott/{}@db:1521/shop",
    "curl -u admin:{} http://db failed",
    "mysqldump -u root -p{} shop failed",
    "redis-cli -a {} ping failed",
    "AUTH {} failed",
    '"GET /maps?q=1&key={} HTTP/1.1" 500',
    '"GET /users/{}/orders HTTP/1.1" 500',
    '"GET /reset-password/{} HTTP/1.1" 500',
    "mail to {}@example.com bounced",
    "Invalid user {} from 81.2.69.142 port 22",
    "cannot open /home/{}/file",
    "cannot open /Users/ann/notes/{}",
    '"GET /invite/{} HTTP/1.1" 500',
    '81.2.69.142 - {} [01/Feb/2026:00:00:01 +0000] "GET / HTTP/1.1" 500 1',
    "token {} has expired",
    "cannot import row 7,{},1984",
    "rejected {}_secret_key",
    '"GET /files?q=a%20{0}%22%20{0} HTTP/1.1" 500',
    '"GET /files/a%20{} HTTP/1.1" 500',
]
ANY_PLACES = [
    "{}",
    "failed for {} again",
    "{} could not pay",
    "error: {}",
    'msg="{}" level=error',
    "GET /a/{} 500",
]
ESCAPES = {
    "plain": str,
    "JSON in JSON": lambda text: json.dumps({"log": json.dumps({"msg": text})}),
    "a quoted record": lambda text: "ERROR bad body " + json.dumps(text),
    "URL": lambda text: "ERROR " + quote(quote(text)),
    "HTML": lambda text: "ERROR " + html.escape(text),
    "Unicode escapes": lambda text: "ERROR " + re.sub(r"[ -/:-@]", lambda one: f"\\u{ord(one[0]):04x}", text),
    "colours": lambda text: text.replace(" ", " \x1b[1m"),
}


def shown(line):
    found = compare_entries([LogEntry(1, line)], Period(0, 1), Period(1, 2)).patterns
    return " ".join([redact(line), *(one.template + one.example for one in found)])


@pytest.mark.parametrize("escaped", ESCAPES.values(), ids=list(ESCAPES))
def test_a_value_of_ordinary_words_is_hidden_by_its_place(escaped):
    values = ["gallery", "Gallery", "gallery weather ticket", "Gallery Weather"]
    lines = [place.format(value) for place in VALUE_PLACES for value in values]
    lines += [place.format(value) for place in WORD_PLACES for value in ("gallery", "gallery-weather")]
    assert [line for line in lines if re.search("(?i)gallery|weather|ticket", shown(escaped(line)))] == []


@pytest.mark.parametrize(
    "value",
    [
        "gallery otter weather above maple ticket",
        "diagnosis HIV positive",
        "one one zero two",
        "gallery weather ticket hotel garbage window photo vehicle",
    ],
)
def test_a_list_of_words_is_hidden_where_nothing_marks_it(value):
    assert shown(f"cannot restore: {value}").split() == ["cannot", "restore:", "<*>"] * 2


@pytest.mark.parametrize("seed", range(5))
def test_a_random_value_is_hidden_in_any_place(seed):
    draw = random.Random(seed)
    alphabets = [
        string.ascii_lowercase,
        string.ascii_letters,
        string.digits,
        string.hexdigits,
        "абвгджзклмнпр",
    ]
    for place in VALUE_PLACES + WORD_PLACES + ANY_PLACES:
        values = ["".join(draw.choices(letters, k=draw.randint(8, 40))) for letters in alphabets]
        for value in (*values, base64.b64encode(draw.randbytes(30)).decode()):
            line = draw.choice(list(ESCAPES.values()))(place.format(value))
            text = shown(line)
            assert not any(value[start : start + 6] in text for start in range(len(value) - 5)), line


@pytest.mark.parametrize(
    "value",
    [
        *("Annika Lindqvist", "Will Page", "BILL PRICE", "will page", "Grant", "jörg@müller.de", "山田太郎"),
        *("12 Long Street", "4111 1111 1111 1111", "+1 415 503 2671", "(202) 404-0143", "078-05-1120"),
        *(
            "DE89 3704 0044 0532 0130 00",
            "93.184.216.34",
            "2606:2800:220:1::1946",
            "1984-03-07",
            "52.5200,13.4050",
        ),
        *("diabetes", "correct-horse-battery-staple", "Summer2024!", "max.power", "\uff5a\uff4f\uff52\uff4b"),
    ],
)
def test_personal_data_is_hidden_in_a_sentence(value):
    text = shown(f"ERROR cannot deliver the order of {value} in time")
    assert set(re.findall(r"\w+", text)) <= {"ERROR", "cannot", "deliver", "the", "order", "of", "in", "time"}


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        (
            "WARNING index entries_by_account is missing, scanned 9 pages",
            "index entries_by_account is missing",
        ),
        (
            "psycopg_pool.PoolTimeout: couldn't get a connection after 2.00 sec",
            "PoolTimeout: couldn't get a conn",
        ),
        ("ERROR lab.apps.shop: Exception on /checkout [POST]", "Exception on /checkout [POST]"),
        ("ValueError: the job cannot be done", "ValueError: the job cannot be done"),
        ("[ALERT] (12) : backend 'shop' has no server available!", "has no server available!"),
        ("call to zork failed (circuit open)", "failed (circuit open)"),
        ("INFO access: POST /checkout 500", "POST /checkout 500"),
        (
            'connection to server at "10.0.0.3" failed: FATAL:  sorry, too many clients',
            "sorry, too many clients",
        ),
        ('FATAL:  password authentication failed for user "app"', "password authentication failed for user"),
        ("terminating connection due to administrator command", "due to administrator command"),
        ('ERROR:  relation "orders" does not exist', 'relation "orders" does not exist'),
        ("redis.exceptions.ConnectionError: Error 111 connecting to db:6379. Connection refused.", "refused"),
        ("pymysql.err.OperationalError: (1205, 'Lock wait timeout exceeded')", "wait timeout exceeded"),
        ("socket.gaierror: [Errno -3] Temporary failure in name resolution", "failure in name resolution"),
        (
            "HTTPConnectionPool(host='a', port=80): Max retries exceeded with url: /cart",
            "Max retries exceeded",
        ),
        ("dial tcp 10.0.3.7:5432: connect: connection refused", "dial tcp <*>: connect: connection refused"),
        ("rpc error: code = DeadlineExceeded desc = context deadline exceeded", "code = DeadlineExceeded"),
        (
            'Get "http://cart/items?id=7": context deadline exceeded',
            '"http://cart/items?<*>": context deadline',
        ),
        ("com.zork.PaymentException: Java heap space", "<*>.PaymentException: Java heap space"),
        ("cannot refresh token: context deadline exceeded", "token: context deadline exceeded"),
        ("failed to create session: pool exhausted", "failed to create session: pool exhausted"),
    ],
)
def test_a_real_error_stays_recognisable(line, kept):
    [pattern] = compare_entries([LogEntry(1, line)], Period(0, 1), Period(1, 2)).patterns
    assert kept in pattern.template


def test_a_user_can_add_words_but_not_show_values():
    policy = Policy(frozenset({"zork"}))
    assert redact("zork is down, password=zork", policy) == "zork is down, password=<*>"
    assert redact("zork is down") == "<*> is down"


PIECES = [
    *"\"'`()[]{}<>,;:=/\\@%&?.- \n\x00\ud800",
    "<*>",
    "password",
    "user",
    "error",
    "msg",
    "GET ",
    "503",
    "Will",
]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, " failed ", " Zq7x ", " qzjx ", "%22", "&quot;"]), max_size=30))
def test_any_text_is_judged_once_and_for_all(pieces):
    text = redact("".join(pieces))
    assert redact(text) == text
    assert text.isprintable() and "Zq7x" not in text and "qzjx" not in text


@pytest.mark.parametrize("filler", [*PIECES, "a=(", "a@", "a/", "%25", "'a' ", "a: ", "A", "-a "], ids=ascii)
def test_a_huge_text_is_cut(filler):
    assert len(redact(filler * 1_000_000)) <= 1500
