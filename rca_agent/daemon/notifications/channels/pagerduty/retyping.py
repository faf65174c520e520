"""What some Alertmanagers make of a label's value: they read it as YAML, so that "500" becomes a number.

PyYAML finds only the structure, since its numbers, booleans and dates are not those of Go's yaml.v2.
"""

import math
import re

import yaml

_MAX_LENGTH = 1000  # characters that are parsed
_WORDS = {
    spelled: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "null ~"))
    for word in words.split()
    for spelled in (word, word.title(), word.upper())
} | {"": None}
_ONE_WORD = re.compile(r"\w+(?:[-./:@]+\w+)*")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,21}")
_PREFIXED = re.compile(r"[-+]?0(?:x[0-9a-f]{1,16}|o[0-7]{1,21}|b[01]{1,64})", re.IGNORECASE)
_DECIMAL = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def retyped(text: str) -> object:
    """Returns the value that YAML reads from the text, or the text itself if that is a string."""
    if len(text) > _MAX_LENGTH or ("&" in text and "*" in text):  # aliases can multiply without bound
        return text
    try:
        # The parser is slow, and most labels are one word.
        value = _scalar(text) if _ONE_WORD.fullmatch(text) else _value(yaml.compose(text, yaml.BaseLoader))
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return text
    return text if isinstance(value, str) else value


def _value(node: yaml.Node | None) -> object:
    if isinstance(node, yaml.SequenceNode):
        return [_nested(each) for each in node.value]
    if isinstance(node, yaml.MappingNode):
        return {name: _nested(each) for key, each in node.value if isinstance(name := _value(key), str)}
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _scalar(node.value)
    return None


def _nested(node: yaml.Node) -> object:
    """A string within a list or a mapping is read once more."""
    return retyped(value) if isinstance(value := _value(node), str) else value


def _scalar(text: str) -> object:
    digits = text if text.startswith("_") else text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _PREFIXED.fullmatch(digits):
        return int(digits, 0)
    if _DECIMAL.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return _WORDS.get(text, text)
