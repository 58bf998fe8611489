"""Finding credentials in text: by the name that they stand under, or by their own shape.

Randomness alone is never the sign, since commits, checksums and seeds are what provenance is made of.
"""

import re

HIDDEN = "<hidden>"

# Names are matched as lower-case words joined by `_`, whatever their own spelling.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FILLER = r"(?:_(?:value|str|string|id|b|base|hex|hash|data|json|header|read|write|prod|dev|old|new))*"
_ISSUERS = (
    "access|account|admin|anthropic|api|app|auth|aws|azure|client|comet|consumer|db|deploy|encryption|gcp|"
    "gemini|gh|github|gitlab|google|hf|hub|huggingface|kaggle|licen[cs]e|master|mlflow|neptune|ngc|openai|"
    "private|proxy|refresh|secret|service|session|signing|slack|smtp|ssh|storage|subscription|user|wandb"
)
_SECRET_NAME = re.compile(
    rf"""
    (?: pass_?(?:word|wd|phrase|code)s? | secrets? | credentials? | authorization | sessionid
      | webhook(?:_url)?
      | (?:^|_) (?: auth | oauth | bearer | cookies? | creds | jwt | pwd | pw )
      | (?:^|_) (?:{_ISSUERS}) _? (?: keys? | tokens? | pass | pat )
      | api_?keys? | ^pass
    ) {_FILLER} $
    | token (?:_(?:value|str|string|read|write|prod|dev|old|new))* $
    """,
    re.VERBOSE,
)
_MODEL_TOKEN = re.compile(
    r"(?:^|_)(?:action|blank|bos|class|cls|end|eos|first|image|img|last|mask|max|min|n|next|num|pad|padding|"
    r"per|query|readout|register|sep|special|start|state|stop|unk|video|vision)_token$"
)
# Most keys name a feature or a column, so one of no known issuer counts only if its value is opaque.
_ANY_KEY = re.compile(r"(?<!cache_)(?<!public_)key$")
_OPAQUE = re.compile(r"(?=.*[A-Za-z])(?=.*\d)[\w+/=-]*?[A-Za-z0-9+]{16}[\w+/=-]*")
_NOTHING = {"", "true", "false", "none", "null", HIDDEN}

_NAMED = re.compile(
    r"""(?<![\w.-]) (?: (?P<flag>--?[\w.-]++) [ \t]+ (?![-=:])
                      | (?P<name>[\w.-]++) \\?["']?\]? [ \t]* (?:=>?|>|:(?!//)|%3D) [ \t]* )""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""b?(?P<quote>\\?["']) (?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*)
      | \[[^\]]*\]? | \{[^}]*\}? | \([^)]*\)?
      | (?P<bare> (?:(?:Bearer|Basic|Token)\ +)? [^\s"'&]*[^\s"'&,;})\]\\] )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_REST_OF_HEADER = re.compile(r"""[^\n"']*[^\s"',})\]]""")
_HEADERS = ("cookie", "authorization")
_IN_QUERIES = ("key", "code", "sig", "signature")

_URL_LOGIN = re.compile(r"""(?<=://)(?:[^/\s"':@]+:(?!\d+[/?])[^\s"']+|[^/\s"'?]+)@""")
_SHAPES = re.compile(
    r"""
    -----BEGIN[A-Z ]*PRIVATE\ KEY.*?(?:-----END[A-Z ]*-----|\Z)
    | (?<![A-Za-z0-9]) (?:
        (?:hf|api_org|gh[pousr]|npm|gsk|[rs]k_live)_[A-Za-z0-9]{20,}
      | (?:github_pat_|wandb_v1_|glpat-|nvapi-|pypi-|sk-|xox[a-z]-|AIza|ya29\.)
        (?=[\w-]{0,80}[A-Za-z0-9]{12})[\w-]{16,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}
      | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
      | eyJ[A-Za-z0-9+/]{40,}=*
    )
    """,
    re.VERBOSE | re.DOTALL,
)
# What follows the words `before`, as in a command line or an error's sentence.
_ANNOUNCED = re.compile(
    r"""
    (?P<before> \bBearer\ + (?=\S*\d|\S{12})
      | \bBasic\ + (?=[A-Za-z]*[\d+/=][\w+/=]{3}|\w{8,}=)
      | (?:hooks\.slack\.com/services|/api/webhooks|api\.telegram\.org)/
      | (?:^|\s)(?:-u|--user)[ =][^\s:]+:
      | (?i:\b(?:token|password|passphrase|secret|credentials?|(?:api|access|private|license)[ _-]?key|login))
        (?:\ (?:is|was|provided|given|supplied))?:?\ +
        (?:["'](?=[^\s"']{6})|(?=\S*\d)(?=\S*[A-Za-z]|\d{6})(?=\S{6}))
    ) [^\s"']*[^\s"'.,;)]
    """,
    re.VERBOSE,
)


def is_secret(name: str, value: object) -> bool:
    """Whether a setting, flag or header of this name holds a credential."""
    if value is None or isinstance(value, bool) or value in ([], {}) or str(value).lower() in _NOTHING:
        return False
    words = "_".join(_WORD.findall(name)).lower()
    if words.startswith("no_"):
        return False
    if _SECRET_NAME.search(words):
        return not _MODEL_TOKEN.search(words)
    return bool(_ANY_KEY.search(words) and _OPAQUE.fullmatch(str(value)[:200]))


def hide_secrets(text: str) -> str:
    text = _SHAPES.sub(HIDDEN, _URL_LOGIN.sub("", text))
    pieces, done = [], 0
    for named in _NAMED.finditer(text):
        if named.start() >= done and (span := _secret_after(named)):
            pieces += [text[done : span[0]], HIDDEN]
            done = span[1]
    return _ANNOUNCED.sub(rf"\g<before>{HIDDEN}", "".join(pieces) + text[done:])


def _secret_after(named: re.Match[str]) -> tuple[int, int] | None:
    text, name = named.string, (named["flag"] or named["name"])
    in_query = text.endswith(("?", "&"), 0, named.start()) and name.lower().rpartition("-")[2] in _IN_QUERIES
    # The name is judged first, against a value that any key would count for, since most are harmless.
    if not (in_query or is_secret(name, "a1" * 8)) or not (value := _VALUE.match(text, named.end())):
        return None
    if value["bare"] and name.lower().endswith(_HEADERS):
        return (_REST_OF_HEADER.match(text, named.end()) or value).span()
    start, end = value.span("quoted" if value["quote"] else 0)
    return (start, end) if in_query or is_secret(name, text[start:end]) else None
