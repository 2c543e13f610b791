"""Inside the library and in its tables, an instant is whole microseconds since 1970 UTC."""

from datetime import UTC, datetime, timedelta
from typing import overload

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
ONE_SECOND = 1_000_000  # in microseconds
CLOCK_SKEW = 60 * ONE_SECOND  # by how much two machines' correct clocks may differ
# A clock further ahead than this is wrong. Within it, a reset or an expiry only comes a bit early.
TOLERANCE = 15 * 60 * ONE_SECOND


def to_instant(moment: datetime) -> int:
    return (moment - _EPOCH) // MICROSECOND


@overload
def to_datetime(instant: int) -> datetime: ...
@overload
def to_datetime(instant: int | None) -> datetime | None: ...
def to_datetime(instant: int | None) -> datetime | None:
    return None if instant is None else _EPOCH + instant * MICROSECOND


# The earliest and latest instants that a datetime can show. A lifetime counter spans them.
BEGINNING = to_instant(datetime.min.replace(tzinfo=UTC))
FOREVER = to_instant(datetime.max.replace(tzinfo=UTC))
