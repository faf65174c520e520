import json
import re

import pytest

from connectors.masking import mask

# Tokens are put together here, so that scanners of repositories do not take them for real ones.
SECRETS = [
    ("password={} user=ann", "hunter2"),
    ("DB_PASSWORD: {}", "s3cr;et,x"),
    ("PGPASSWORD={} psql", "hunter"),
    ('{{"dbPass": "{}", "n": 1}}', "correct horse"),
    ("{{'api_key': '{}'}}", "plainletters"),
    ("{{Name:ann Password:{} Age:3}}", "hunter"),
    ("GET /login?access_token={}&next=1", "abcdefgh"),
    ("GET /blob?X-Amz-Signature={}", "00ff00ff"),
    ("GET /maps?q=1&key={}", "abcdefgh"),
    ("login with password {} failed", "hunter2"),
    ("the API key is {}", "0123456789abcdef"),
    ("curl -u admin:{} http://db", "hunter"),
    ('{{"client_secret_value":"{}"}}', "hunter"),
    ("stored {}", "$2b$12$abcdefghijklmnopqrstuv"),
    ("X-Api-Key: {}", "abcdefgh"),
    ("headers=map[X-Auth-Token:[{}]]", "abcdefgh"),
    ("Authorization: Basic {}", "dTpw"),
    ('"authorization": "Token {}"', "abcdefgh"),
    ("sent Bearer {} upstream", "abc123def"),
    ("Cookie: theme=dark; id={}", "abcdefgh"),
    ("JSESSIONID={}", "ABCDEFGH"),
    ("postgres://app:{}@db:5432/shop", "p@ss/word"),
    ("redis://:{}@cache", "hunter"),
    ("app:{}@tcp(db:3306)/shop", "hunter"),
    ("Server=db;Pwd={};Port=1", "hunter"),
    ("mysql --password {} -h db", "hunter"),
    ("ALTER USER app WITH PASSWORD '{}'", "two words"),
    ("<wsse:Password>{}</wsse:Password>", "hunter"),
    ("rejected {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.abcdef"),
    ("line\n{}", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("with {}", "wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY"),
    ("using {}", "ghp_" + "abcdefghijklmnopqrstuvwxyz0123456789"),
    ("using {}", "xoxb-" + "1234-5678-abcdefghij"),
    ("using {}", "sk_live_" + "abcdefghijklmnopqrstuvwx"),
    ("POST https://hooks.slack.com/services/T0/B0/{}", "abcdefgh"),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "abcdefgh"),
    ("mail to {} bounced", "ann.lee+shop@example.co.uk"),
    ("GET /reset?to={}", "ann%40example.com"),
    ("card {} declined", "4111 1111 1111 1111"),
    ("card {}.", "378282246310005"),
    ("to {}", "DE89 3704 0044 0532 0130 00"),
    ("to {}", "GB82WEST12345698765432"),
    ("of {}", "078-05-1120"),
    ("call {}", "+44 20 7946 0958"),
    ("call {}", "(202) 555-0143"),
    ('{{"last_name":"{}"}}', "van Leeuwen"),
    ("from {}:51234", "93.184.216.34"),
    ("from [{}]:443", "2606:2800:220:1::1946"),
    ("SECRET_KEY_BASE={}", "abcdefgh"),
    ("STRIPE_KEY={}", "abcdefgh"),
    ("new_password2={}", "hunter"),
    ("Ocp-Apim-Subscription-Key: {}", "00ff00ff"),
    ("[('Accept', 'a'), ('X-Api-Key', '{}')]", "abcdefgh"),
    ("[(b'authorization', b'Token {}')]", "abcdefgh"),
    ('[{{"name":"DB_PASSWORD","value":"{}"}}]', "hunter"),
    ("jdbc:oracle:thin:scott/{}@db:1521/shop", "hunter"),
    ("Server=db;Password={};Initial Catalog=shop", "correct horse"),
    ("mysqldump -u root -p{} shop", "hunter"),
    ("failed to log in with password: {} as ann", "hunter"),
    ("failed to verify token: {} is old", "abc123def"),
    ("Anmeldung mit Passwort={}", "geheimnis"),
    ("パスワード\uff1a{}", "himitsu"),
    ("an {} gesendet", "jörg@müller.de"),
    ("邮箱{}发送失败", "zhang@example.cn"),
    ("カード{}は無効です", "4111111111111111"),
    ("地址{}被拒绝", "93.184.216.34"),
]


@pytest.mark.parametrize(("form", "secret"), SECRETS)
@pytest.mark.parametrize("within", [str, lambda text: json.dumps({"log": text})], ids=["plain", "in JSON"])
def test_no_part_of_a_secret_is_left(form, secret, within):
    masked = mask(within(form.format(secret)))
    assert secret[:4] not in masked
    assert secret[-4:] not in masked
    assert re.search(r"<[a-z]+>", masked)  # in JSON, a secret's letters may be escaped
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "dial tcp 10.0.3.7:5432: connect: connection refused",
        'password authentication failed for user "app"',
        'invalid token: signature is invalid; secret "db" not found; key=cart:12',
        "cannot refresh token: context deadline exceeded",
        "failed to create session: pool exhausted",
        "failed to refresh cached credentials: NoCredentialProviders: no valid providers",
        "error sending email: smtp server said 554",
        '{"name":"DB_PASSWORD","valueFrom":{"secretKeyRef":{"name":"db"}}}',
        "Basic authentication is required; bypass=true design=flat max_tokens=100",
        "2026-03-01 12:00:00,123 +0100 took 1767225600123 ns at 1.5.0",
        "trace_id=4bf92f3577b34da6a3ce929d0e0e4736 id=123e4567-e89b-12d3-a456-426614174000",
        "at org.springframework.beans.AbstractAutowireCapableBeanFactoryV2.create(Factory.java:12)",
        'File "/usr/lib/python3/dist-packages/OpenSSL/SSL/connection_pool.py", line 12',
        "GET http://payments:8080/v2/charge from checkout-7d9f8b6c5d-x2x9k, getty@tty1.service",
    ],
)
def test_what_a_reader_needs_is_kept(text):
    assert mask(text) == text


def test_the_text_around_a_secret_is_kept():
    text = 'login failed {"password": "a b", "code": 7} token=x&page=2 postgres://app:pw@db/shop'
    assert mask(text) == (
        'login failed {"password": "<secret>", "code": 7} token=<secret>&page=2 postgres://<secret>@db/shop'
    )
