import argparse
import dataclasses
import hashlib
import math
from pathlib import Path

import numpy as np
import pytest

from dr_audit.recorder import Choice, Param, Recorder
from dr_audit.recorder.privacy import scrub, scrub_run
from dr_audit.recorder.run import new_run
from support.recording import as_json, stored


@pytest.fixture(autouse=True)
def _identity(monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: "mira")
    monkeypatch.setattr("socket.gethostname", lambda: "node7.lab.example")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/mira/My Data/cup.obj", "cup.obj"),
        ("/home/mira", "<hidden>"),
        ("/home/bo", "<hidden>"),
        ("/cluster9/mira/sets/a", "a"),
        ("/cluster9/home/bo/sets/a", "a"),
        ("/usr/bin/python /srv/a.py --out /srv/b", "python a.py --out b"),
        ("no prim /World/envs/env_0/Robot in /tmp/a.usd", "no prim /World/envs/env_0/Robot in a.usd"),
        ("~/data/set", "set"),
        (r"C:\Users\mira\cup.obj", "cup.obj"),
        ("cannot open '/srv/my files/a.xml' or /srv/b.xml: gone", "cannot open 'a.xml' or b.xml: gone"),
        ("../../home/mira/a", "../../home/<hidden>/a"),
        ("/srv/a:/srv/b", "a:b"),
        ("file:///srv/a.urdf", "a.urdf"),
        ("mira@node7.lab.example, node7_run", "<hidden>@<hidden>, <hidden>_run"),
        ("https://me:pw@example.org/a/b", "https://example.org/a/b"),
        *[(text, text) for text in ("datasets/banana", "../a/b", "3 m/s", "1 / 2", "admiral", "(a+b)/2")],
    ],
)
def test_scrub(text, expected):
    assert scrub(text) == expected


def test_a_run_keeps_its_settings_but_nothing_about_the_machine(tmp_path):
    @dataclasses.dataclass
    class Physics:
        gravity: np.ndarray
        limit: float
        sampler: object

    (mesh := tmp_path / "cup.obj").write_bytes(b"v 0 0 0")
    settings = argparse.Namespace(
        out=Path("/home/mira/sets/a"),
        hf_token="abc",
        physics=Physics(np.array([0, -9.5]), math.inf, object()),
    )
    command = ["/home/mira/collect.py", "--out=/home/mira/sets/a", "--token", "abc", "--seed", "3"]
    assets = {"cup": mesh, "cups": [mesh, b"!", str(mesh)]}
    Recorder(tmp_path, settings=settings, command=command, assets=assets).close()
    run = stored(tmp_path).run
    assert run.command == ["collect.py", "--out=a", "--token", "<hidden>", "--seed", "3"]
    physics = {"gravity": [0, -9.5], "limit": "Infinity", "sampler": "object"}
    assert run.settings == {"out": "a", "hf_token": "<hidden>", "physics": physics}
    contents = {"cup": b"v 0 0 0", "cups": b"v 0 0 0!v 0 0 0"}
    assert run.asset_hashes == {name: hashlib.sha256(each).hexdigest() for name, each in contents.items()}
    assert run.libraries["numpy"] == np.__version__


SECRET = "s3cr3tV4lue"
OPAQUE = "0123456789abcdef" * 2 + "01234567"
# Built from parts, so that no scanner takes them for real ones.
SHAPES = [
    prefix + "aB3" * 12 for prefix in ("hf_", "ghp_", "github_pat_", "glpat-", "sk-proj-", "xoxb-", "AIza")
]
SHAPES += ["AKIA" + "A1" * 8, ".".join(["eyJ" + "aB3" * 4] * 3)]
NAMES = """
    wandb-key wandb.key WANDB_API_KEY AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID accessToken private_key
    token password HF_TOKEN HFTOKEN HF_TOKEN_2 use_auth_token PGPASSWORD db_pass passphrase client_secret
    SECRET_KEY_BASE X-Api-Key apikey APIKey Authorization Cookie credentials github_pat auth api_keys
    webhook_url
"""
TEXTS = [
    "<{name}>{secret}</{name}>",
    "{name}={secret}",
    "--{name}={secret}",
    "--env={name}={secret}",
    "{name}: {secret}",
    "{name} = '{secret}'",
    "python a.py --{name} {secret} --seed 3",
    "export A=1 {name}={secret}; run",
    "Config({name}=b'{secret}')",
    '{{"a": {{"{name}": "x y {secret}"}}}}',
    "{{'{name}': ['x', '{secret}']}}",
    '"{{\\"{name}\\":\\"{secret}\\"}}"',
    "401 for url: https://example.org/a?b=1&{name}={secret}&c=2",
    "os.environ['{name}'] = '{secret}'",
    "{name}: Bearer {secret}",
    "{name}=a,b;{secret}",
]


def recorded(**details):
    run = new_run({"command": [], "git_commit": None} | details)
    assert scrub_run(run) == run
    return run


@pytest.mark.parametrize("name", NAMES.split())
def test_a_value_under_a_secret_name_is_hidden_in_every_form(name):
    texts = [text.format(name=name, secret=SECRET) for text in TEXTS]
    values = [SECRET, [SECRET], {"a": SECRET}, SECRET.encode()]
    lists = [[f"--{name}", SECRET], [name, SECRET], ["--env", f"{name}=a b {SECRET}"]]
    for setting in [*texts, *({name: value} for value in values), *lists, {"name": name, "value": SECRET}]:
        assert SECRET not in str(recorded(settings={"a": [setting]}).settings)
    for command in [*lists, texts, " ".join(lists[0])]:
        assert SECRET not in str(recorded(command=command).command)
    assert [text for text in texts if SECRET in scrub(text)] == []
    assert recorded(settings={name: 123456}).settings == {name: "<hidden>"}


@pytest.mark.parametrize(
    "text",
    [
        *(f"rejected {shape} today" for shape in SHAPES),
        "https://{}@example.org/a.git",
        "postgres://me:p@ss/{}@example.org/db",
        "https://example.org/a?X-Amz-Signature={}",
        "https://example.org/a?sv=1&sig={}",
        "https://example.org/a?key={}",
        "https://hooks.slack.com/services/T0/B0/{}",
        "Cookie: theme=dark; id={}",
        "sent Bearer {}",
        "curl -u me:{} example.org",
        "Invalid token {}.",
        "Incorrect API key provided: {}",
        "the password '{}' is wrong",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        f"wandb login {OPAQUE}",
        f"--some-service-that-we-never-heard-of-key {OPAQUE}",
    ],
)
def test_a_credential_is_known_by_its_shape_or_place(text):
    text = text.format(SECRET)
    kept = scrub(text)
    if text.startswith(("curl", "wandb", "--some")):
        kept += str(recorded(command=text.split()).command)
    assert [secret for secret in (SECRET, OPAQUE, *SHAPES) if secret in kept] == []


def test_what_stands_around_a_credential_stays():
    assert scrub('{"token": "abc", "seed": 3}') == '{"token": "<hidden>", "seed": 3}'
    assert scrub("{'password': 123456}") == "{'password': <hidden>}"
    assert (
        scrub("https://example.org/a?token=abc&rev=main") == "https://example.org/a?token=<hidden>&rev=main"
    )


PLAIN = {
    "prim_path": "/World/envs/env_0/Robot",
    "prims": ["/World/envs/env_.*/Robot/panda_link[1-7]", "{ENV_REGEX_NS}/Cube", "/Looks/Oak/Shader.inputs"],
    "topic": "/camera/color/image_raw",
    "port": "/dev/ttyACM0",
    "camera_key": "observation.images.top",
    "image_keys": ["agentview_image", "robot0_eye_in_hand_image"],
    "obs_key": "robot0_eye_in_hand_image",
    "key": "action",
    "cache_key": OPAQUE,
    "revision": OPAQUE,
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
    "max_tokens": 256,
    "tokenizer": "google/paligemma-3b-pt-224",
    "tokenizer_max_length": 48,
    "eos_token": "</s>",
    "pad_token_id": 0,
    "token_dim": 64,
    "inputs": ["token", "image", "key", "state"],
    "use_auth_token": False,
    "hf_token": None,
    "private": True,
    "author": "lab",
    "render_pass": "depth",
    "bypass": 1,
    "keyframe": "home",
    "mira_scale": 2,
    "task": "Basic task-space control: put the key in the lock, and the token in slot 3",
    "checkpoint": "hf_checkpoint_step_000100000",
    "url": "https://example.org:8080/a/b@main?rev=3",
    "overrides": ["env.camera_key=top", "policy.max_tokens=64", '{"camera_key": "top"}'],
}


def test_plain_settings_stay_whole():
    command = [
        part for name, value in PLAIN.items() if "mira" not in name for part in (f"--{name}", str(value))
    ]
    command += ["--prim=/World/envs/env_0/Robot", "--no-auth", "datasets/a"]
    run = recorded(settings=PLAIN, command=command, git_commit=OPAQUE)
    assert (run.settings, run.command, run.git_commit) == (PLAIN, command, OPAQUE)


def test_no_field_of_a_run_or_attempt_keeps_a_credential(tmp_path):
    url = f"https://example.org/oak.png?token={SECRET}"
    details = {"collector_version": url, "backend": url, "libraries": {"a": url}, "assets": {url: b""}}
    with Recorder(tmp_path, [Param("texture", "appearance", Choice(options=[url]))], **details) as recorder:
        recorder.attempt(0, {"texture": url}, groups={"room": {"label": url}}).fail(
            f"no {url} in /home/mira/a"
        )
        recorder.attempt(1).crash(OSError(f"401 for {url}"))
        recorder.batch.log([0], success=False, failure_reason=[f"password={SECRET}"])
    everything = str(as_json(stored(tmp_path)))
    assert SECRET not in everything and "mira" not in everything
    assert everything.count("oak.png?token=<hidden>") == 9
    assert recorder.problems == []
