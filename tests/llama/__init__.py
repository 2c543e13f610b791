"""Our charges against the counts of a real server. `nox -s llama` installs and runs it."""

import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
