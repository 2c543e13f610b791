"""Real frameworks against the loopback provider. `nox -s frameworks` installs and runs them.

Frameworks read their switches when imported, so every process sets them here, before all else.
"""

from tests.support.offline import stay_on_loopback

stay_on_loopback()
