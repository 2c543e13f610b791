"""The providers' SDKs from before httpx2. `nox -s old_sdks` installs and runs them."""

from tests.support.offline import stay_on_loopback

stay_on_loopback()
