"""What card state and entity state both go by. Times are event times, in milliseconds."""

import numpy as np
from numpy.typing import NDArray

HOUR = 3_600_000
DAY = 24 * HOUR
# Dates up to this far after the day that a stream has reached may be right.
NEAR_DAYS = 180

Records = NDArray[np.void]
