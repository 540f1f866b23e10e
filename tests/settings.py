"""The product's own settings, on a home that is thrown away. TEST_STORE=postgres moves the store to PostgreSQL."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("MESHGOV_")]:
    del os.environ[name]
os.environ["MESHGOV_HOME"] = tempfile.mkdtemp(prefix="meshgov-tests-")
atexit.register(shutil.rmtree, os.environ["MESHGOV_HOME"], ignore_errors=True)
os.environ["MESHGOV_WEBHOOK_ALLOW"] = "127.0.0.0/8"
if os.environ.get("TEST_STORE") == "postgres":
    # The port and the password are filled in once the server runs.
    os.environ["MESHGOV_DATABASE_URL"] = "postgresql://postgres@127.0.0.1/meshgov"

from meshgov.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
