"""What is never shown to a model."""

import re
from fnmatch import translate
from pathlib import PurePath

SECRET_NAMES = (
    *(".env*", "*.env", ".git", ".git-credentials", ".ssh", ".aws", ".gnupg", ".kube", ".docker"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", "credentials", "credentials.json", "*.tfstate"),
    *("secrets.json", "secrets.toml", "secrets.y*ml", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("*.key", "*.pem", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "*.gpg"),
)
_SECRET_NAME = re.compile("|".join(map(translate, SECRET_NAMES)), re.IGNORECASE)
# The header with a body, in a file of its own or a string literal. Code that only names the header is left alone.
_PRIVATE_KEY = re.compile(r"""-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----[\s\\n"']*[\w+/=]{40}[\w+/=\s\\"']*""")


def is_secret(path: PurePath | str) -> bool:
    return any(_SECRET_NAME.match(part) for part in PurePath(path).parts)


def without_private_keys(text: str) -> str:
    """Line numbers stay as they were."""
    return _PRIVATE_KEY.sub(lambda key: "[a private key]" + "\n" * key[0].count("\n"), text)
