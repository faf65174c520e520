"""Replaces the usual forms of secrets and personal data in a text with a word such as `<secret>`.

Every expression starts only at the beginning of a word or has a bounded length, so time is linear.
Words are those of ASCII, since Chinese and Japanese put no space around a number or an address.
"""

import re
from collections.abc import Callable
from ipaddress import ip_address

_SECRET_NAME = (
    r"(?:pass(?:words?|wd|phrase|code)?|pwd|secrets?|token|credentials?|signature|sig|otp|pin|cvv|cvc|dsn|jwt"
    r"|(?:api|access|secret|private|account|license|encryption|signing|master|auth|app|subscription)"
    r"[_ -]?key(?:_?id)?|(?-i:(?<=[A-Z]_)KEY)"
    r"|auth|sess(?:ion)?(?:[_.-]?(?:id|key))?|sid|(?<=[?&])(?:key|code)"
    r"|passwort|kennwort|wachtwoord|contraseña|senha|mot[_ ]de[_ ]passe"
    r"|Пароль|пароль|パスワード|密[码碼]|비밀번호)"
    r"(?:[_-]?(?:hash|value|pem|confirmation|base(?:64)?|b64|\d))?"
)
_PERSONAL_NAME = (
    r"(?:first|last|full|given|family|sur|user|customer|holder)[_.-]?name|(?:phone|mobile)(?:[_-]?n(?:umber|o))?"
    r"|(?:card|account|passport)[_-]?n(?:umber|o)|ssn|iban|dob|date[_-]?of[_-]?birth|birth[_-]?(?:date|day)"
    r"|(?:street|home|billing|shipping|postal)[_-]?address|street|e-?mail|credit[_-]?card"
)
# Quoted, also within another JSON string; a list or a mapping; or up to the next separator.
_VALUE = (
    r"""\\+"(?:[^\\\n]|\\++(?!"))*+(?:\\+")?|b?"(?:[^"\\\n]|\\.)*+"?|b?'(?:[^'\\\n]|\\.)*+'?"""
    r"""|\[[^\]\n]*+\]?|\{[^}\n]*+\}?|(?:[^\s"',;&]|[,;&](?![\s"']|[\w.-]{1,40}=|$))++"""
)
_ASSIGNS = r"""(?:\\*+["'])?\]?[ \t]{0,8}(?:=>|=|:(?!:)|%3D|\uff1a)[ \t]{0,8}"""
# `bypass` and `design` do not end in a secret's name; `dbPass`, `DB_PASS` and `PGPASSWORD` do.
_NAME_START = (
    r"(?:(?<![a-z])|(?<=\\[nt])|(?-i:(?<=[a-z])(?=[A-Z]))|(?=password|passwd|secret|token|apikey|sessi))"
)
_TOKENS = (
    r"eyJ[\w-]{6,}+\.[\w.-]++",  # JSON Web Token
    r"\$(?:2[aby]|argon2\w{0,2}|[56y])\$[\w$./+=,]{20,}+",  # a password's hash
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"(?:gh[pousr]_|github_pat_|glpat-|glsa_|glc_|xox[a-z]-|xapp-|npm_|pypi-|hf_|hvs\.|whsec_)[\w-]{10,}+",
    r"(?:[sr]k_(?:live|test)_|sk-|AIza|ya29\.|SG\.)[\w.-]{16,}+",
)
# Words that follow "token:" or "auth:" in an error message, and are the very thing that a reader needs.
_PROSE = re.compile(
    r"(?:invalid|expired|failed|error|missing|cannot|could|unable|not|no|context|connection|dial|timeout"
    r"|signature|closed|unauthorized|denied|null|none|nil|true|false):?",
    re.IGNORECASE,
)
# As in "failed to create session: pool exhausted", where a reason follows the name.
_WRAPPED_ERROR = re.compile(
    r"(?i:(?:failed|unable) to|cannot|could not|error [a-z]+ing) (?:[a-z]+ ){0,4}"
    r"(?:session|token|auth|secrets?|credentials?|signature|email): "
    r"(?:[a-z]{1,12}|(?:[A-Z][a-z]{1,12})+):? \Z"
)
_QUOTE = r"""\\*+["']"""
_MAIL_LETTER = r"\w\u00c0-\u052f"  # with those of Europe's alphabets


def _assignment(names: str) -> str:
    return rf"(?i)({_NAME_START}(?:{names}){_ASSIGNS})(?!<\w+>)({_VALUE})"


def _value_as(word: str) -> Callable[[re.Match[str]], str]:
    def replace(match: re.Match[str]) -> str:
        if "=" not in match[1] and _PROSE.fullmatch(match[2]):
            return match[0]
        if _WRAPPED_ERROR.search(match.string, max(match.start() - 80, 0), match.end() + 1):
            return match[0]
        quote = opening[0] if (opening := re.match(_QUOTE, match[2])) else ""
        return f"{match[1]}{quote}{word}{quote}"

    return replace


def _unescaped(match: re.Match[str]) -> str:
    """JSON may spell a letter with digits, which would hide the address or the number next to it."""
    letter = chr(int(match[1], 16))
    return letter if letter.isprintable() and not letter.isascii() else match[0]


def _card(match: re.Match[str]) -> str:
    """By Luhn's check digit."""
    digits = [int(digit) for digit in reversed(match[0]) if digit.isdigit()]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return match[0] if total % 10 else "<card>"


def _public_address(match: re.Match[str]) -> str:
    """A private address names a machine, which a reader needs. A public one may name a person."""
    try:
        return "<ip>" if ip_address(match[0]).is_global else match[0]
    except ValueError:
        return match[0]


def _random_key(match: re.Match[str]) -> str:
    """Random letters change case about every second character, and the words of a class's name do not."""
    changes = len(re.findall(r"[a-z](?=[A-Z0-9])|[A-Z](?=[A-Z]?[0-9])|[0-9](?=[A-Za-z])", match[0]))
    mixed = match[0].lower() != match[0] != match[0].upper()
    has_digit_or_no_words = re.search(r"\d", match[0]) or not re.search(r"[a-z]{6}", match[0])
    return "<secret>" if mixed and has_digit_or_no_words and changes * 5 >= len(match[0]) else match[0]


_KEEP_NAME = r"\1<secret>"
# In order: an earlier form may contain a later one, as a URL's password and host look like an email address.
_FORMS: dict[str, tuple[str, str | Callable[[re.Match[str]], str]]] = {
    "escape": (r"(?<!\\)\\++u([0-9a-fA-F]{4})", _unescaped),
    "private key": (r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z -]{0,50}|\Z)", "<secret>"),
    "password in a URL": (r"(://)[^\s/:@\"']{0,200}:(?!\d{1,5}/)[^\s\"']{1,200}(?=@)", _KEEP_NAME),
    "token in a URL": (r"(://)[^\s/:@\"'<]{1,200}(?=@)", _KEEP_NAME),
    "address for Go's MySQL driver": (r"(?<![\w.-])[\w.-]{1,64}:\S{1,200}(?=@(?:tcp|unix)\()", "<secret>"),
    "address for Oracle's driver": (r"(:(?:thin|oci):)[\w$#]{1,64}/\S{1,200}(?=@)", _KEEP_NAME),
    "connection string": (r"(?i)(;(?:password|pwd)=)[^;\"'{\n]{1,200}(?=;[\w ]{1,40}=)", _KEEP_NAME),
    "webhook": (r"(hooks\.slack\.com/\w+/|/api/webhooks/|api\.telegram\.org/bot)[\w/:-]+", _KEEP_NAME),
    "header": (
        rf"""(?i)((?:authorization|cookie){_ASSIGNS}\[?(?:\\*+["'])?)(?:[^"'\n\\]|(?<==)\\?"[^"\n]*+")++""",
        _KEEP_NAME,
    ),
    "header's value": (
        r"\b((?:[Bb]earer|Basic) )(?![A-Z]?[a-z]{1,15}\b(?![.=+/-]\w))[\w.~+/=-]{8,}",
        _KEEP_NAME,
    ),
    "word with a digit, in a sentence": (
        r"(?i)\b((?:password|token|api[ _-]?key) (?:is )?['\"]?)(?=[^\s\d]{0,99}\d)[^\s'\"]{6,}",
        _KEEP_NAME,
    ),
    "curl's user": (r"( (?:-u|--user) )[^\s:]{1,64}:\S+", _KEEP_NAME),
    "MySQL's option": (r"(\b(?:mysql|mariadb)[\w-]{0,8} (?:\S{1,100} ){0,12}?-p)\S+", _KEEP_NAME),
    "token with a known prefix": (rf"(?:(?<![\w-])|(?<=\\[nt]))(?:{'|'.join(_TOKENS)})", "<secret>"),
    "named secret": (_assignment(_SECRET_NAME), _value_as("<secret>")),
    # Python's headers are tuples, and Kubernetes lists its variables as `name` and `value`.
    "pair": (
        rf"(?i)((?:\(b?{_QUOTE}|name{_QUOTE}: ?{_QUOTE})[\w.-]{{0,60}}?{_NAME_START}"
        rf"(?:{_SECRET_NAME}|authorization|cookie){_QUOTE}, ?(?:{_QUOTE}value{_QUOTE}: ?)?b?)"
        rf"(?={_QUOTE}(?!\w+{_QUOTE}:))({_VALUE})",
        _value_as("<secret>"),
    ),
    "option": (rf"(?i)(--[\w-]{{0,30}}(?:password|token|secret|api-key) )({_VALUE})", _value_as("<secret>")),
    "SQL": (rf"""(?i)((?:password|identified by) (?=['"]))({_VALUE})""", _value_as("<secret>")),
    "XML": (r"(?i)(<[\w:]{0,30}(?:password|secret|token|apikey)>)[^<\n]{1,500}(?=</)", _KEEP_NAME),
    "email address": (
        rf"(?<![{_MAIL_LETTER}.%+-])[{_MAIL_LETTER}.%+-]{{1,64}}(?:@|%40)"
        rf"(?:[{_MAIL_LETTER}-]{{1,63}}\.){{1,8}}(?!service\b)[A-Za-z]{{2,24}}\b",
        "<email>",
    ),
    "named personal data": (_assignment(_PERSONAL_NAME), _value_as("<personal>")),
    "payment card": (r"(?<![\w.-])[2-6]\d{3}(?:\d{9,15}|([ -])\d{4,6}\1\d{4,5}(?:\1\d{4})?)(?![\w-])", _card),
    "bank account": (r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4})(?: ?\d{4}){2,6}(?: ?[A-Z0-9]{1,3})?\b", "<iban>"),
    "US social security number": (r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])", "<ssn>"),
    "international phone number": (r"(?<![\w+])\+[1-9](?:[ ()-]{0,2}\d){7,14}\b", "<phone>"),
    "US phone number": (r"(?<![\w-])(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4}(?![\w-])", "<phone>"),
    "IPv4": (r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\w)", _public_address),
    "IPv6": (r"(?i)(?<![\w:])[23][0-9a-f]{3}(?::[0-9a-f]{0,4}){2,7}(?![\w:])", _public_address),
    "random key": (r"(?<![\w+/-])[\w+/-]{32,}+={0,2}", _random_key),
}


def mask(text: str) -> str:
    for form, replacement in _FORMS.values():
        text = re.sub(form, replacement, text, flags=re.ASCII)
    return text
