"""The user's package index and certificates, as pip and uv would find them. A stage sees none of their files."""

import configparser
import json
import netrc
import os
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import platformdirs

from stage_runner.contracts.audit import DEFAULT_INDEX, INDEXES_VARIABLE, OSV_VARIABLE
from stage_runner.contracts.base import ProblemError


def audit_environment() -> dict[str, str]:
    """For an audit's `fetch` stages. It may hold an index's password."""
    osv = {OSV_VARIABLE: url} if (url := os.environ.get(OSV_VARIABLE)) else {}
    return {INDEXES_VARIABLE: json.dumps([_with_login(url) for url in index_urls()]), **osv}


def index_urls() -> list[str]:
    """Extra indexes come first: they are the private ones."""
    if own := os.environ.get("HARROW_PACKAGE_INDEX", "").split():
        return own
    uv_main, uv_extra = _uv_indexes()
    main = (
        _variable("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL") or _pip_option("index-url") or uv_main
    ) or DEFAULT_INDEX
    extra = _variable("PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL") or _pip_option("extra-index-url")
    return [_address(each) for each in (*(extra.split() or uv_extra), main)]


def certificates() -> Path | None:
    named = _variable("PIP_CERT") or _pip_option("cert") or _variable("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    path = Path(named).expanduser()
    if named and not path.exists():
        raise ProblemError("bad_setting", f"pip's certificate file {path} does not exist.", "Correct or unset it.")
    return path if path.is_file() else None


def check_index_urls() -> None:
    for url in [*index_urls(), *filter(None, [os.environ.get(OSV_VARIABLE)])]:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
                continue
        remedy = f"Check HARROW_PACKAGE_INDEX, {OSV_VARIABLE}, and pip's and uv's configuration."
        raise ProblemError("bad_setting", "The address of a package index or of OSV is not a URL.", remedy)


def _variable(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def _address(text: str) -> str:
    name, _, rest = text.partition("=")  # uv lets an index have a name
    text = rest if "://" in rest and "://" not in name else text
    return Path(text).as_uri() if text.startswith("/") else text.strip()


def _pip_option(name: str) -> str:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return ""
    system = [Path(folder, "pip/pip.conf") for folder in (_variable("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    user = [Path.home() / ".pip/pip.conf", platformdirs.user_config_path("pip") / "pip.conf"]
    site = Path(_variable("VIRTUAL_ENV") or sys.prefix, "pip.conf")
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        parser.read([*system, "/etc/pip.conf", *([] if chosen else user), site, *filter(None, [chosen])], "utf-8-sig")
    keys = [(section, key) for section in ("install", "global") for key in (name, name.replace("-", "_"))]
    return next(filter(None, (parser.get(*key, fallback="") for key in keys)), "")


def _uv_indexes() -> tuple[str, list[str]]:
    for path in (platformdirs.user_config_path("uv") / "uv.toml", Path("/etc/uv/uv.toml")):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            settings = tomllib.loads(path.read_text())
            indexes = [each for each in settings.get("index", []) if not each.get("explicit")]
            main = next((each["url"] for each in indexes if each.get("default")), settings.get("index-url", ""))
            return main, [each["url"] for each in indexes if not each.get("default")]
    return "", []


def _with_login(url: str) -> str:
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        parts = urlsplit(url)
        entry = netrc.netrc(os.environ.get("NETRC")).hosts.get(parts.hostname or "")
        if entry and not parts.username:
            login = f"{quote(entry[0], safe='')}:{quote(entry[2] or '', safe='')}"
            return parts._replace(netloc=f"{login}@{parts.netloc}").geturl()
    return url
