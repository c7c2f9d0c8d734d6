"""Decay without sweeps (forward decay; Cormode et al. 2009).

Time is cut into epochs. A count is stored as it would stand at the start of its row's epoch, so adding to it
multiplies by a gain and reading it by the inverse. A row moves to a later epoch when it is next written.
"""

from libc.math cimport exp2
from libc.stdint cimport int32_t, int64_t

from walker_ext.state.tables cimport *


cdef inline Moment moment_of(double time) noexcept nogil:
    cdef Moment moment
    cdef int scale
    moment.epoch = <int32_t>(time / <double>EPOCH)
    for scale in range(VIEW_SCALES):
        moment.gain[scale] = exp2((time - moment.epoch * <double>EPOCH) / half_life(scale))
    return moment


cdef inline const float* fade_over(const State* s, int64_t epochs) noexcept nogil:
    """What is left of a count after so many epochs, by scale."""
    return s.fade + VIEW_SCALES * max(0, min(epochs, FADE_EPOCHS - 1))


cdef inline void present_value(const State* s, int64_t epoch, const Moment* now, float* out) noexcept nogil:
    """The factors that turn link counts stored at `epoch` into counts as of `now`."""
    cdef const float* fade = fade_over(s, now.epoch - epoch)
    cdef int scale
    for scale in range(SCALES):
        out[scale] = fade[scale] / now.gain[scale]


cdef inline void row_value(const State* s, const Video* video, const Moment* now, float* out) noexcept nogil:
    """`present_value` for links. Slow counts stand still with their row, or silence would erase them."""
    present_value(s, video.tally.epoch, now, out)
    out[SLOW] = 1
