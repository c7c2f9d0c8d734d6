"""Hands the layout of an Event to numpy."""

import numpy as np


cdef Event event

EVENT = np.asarray(<Event[:1]>&event).dtype
