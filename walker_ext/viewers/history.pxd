"""Reads the 16-byte steps of a viewer's history."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from walker_ext.state.heap cimport heads
from walker_ext.state.tables cimport *


cdef enum:
    MILLISECOND_BITS = 10
    LONGEST_STEP = (1 << 22) - 1  # seconds: 48 days
    LOOP_SPAN = 86400 * 1000  # a viewer's repeated link counts once in this many milliseconds
    FINISHED_PERCENT = 90


cdef inline int64_t milliseconds(double time) noexcept nogil:
    return <int64_t>(time * 1000 + 0.01)  # the hundredth undoes the rounding of a decimal fraction


cdef inline int64_t start_of(const Step* step) noexcept nogil:
    """In milliseconds, here and in `end_of`."""
    return <int64_t>step.second * 1000 + (step.timing & (1 << MILLISECOND_BITS) - 1)


cdef inline int64_t end_of(const Step* step) noexcept nogil:
    """When the play was last heard of, in whole seconds after its start."""
    return start_of(step) + <int64_t>(step.timing >> MILLISECOND_BITS) * 1000


cdef inline void set_times(Step* step, int64_t start, int64_t end) noexcept nogil:
    step.second = start // 1000
    step.timing = start % 1000 | <uint32_t>min((end - start) // 1000, LONGEST_STEP) << MILLISECOND_BITS


cdef inline int32_t times_of(const Step* step) noexcept nogil:
    return 1 + (step.flags & REPEATS)


cdef inline float watched_of(const Step* step) noexcept nogil:
    """From 0 to 1; 1 if unknown."""
    return (step.progress - 1) / 100.0 if step.progress else 1


cdef inline bint is_finished(const Step* step) noexcept nogil:
    return not step.progress or step.progress > FINISHED_PERCENT


cdef inline Step* steps_of(const State* s, const Viewer* viewer) noexcept nogil:
    return <Step*>heads(s, viewer.rows[<int>VIEWER_HISTORY])


cdef inline Feedback* feedback_of(const State* s, const Viewer* viewer) noexcept nogil:
    return <Feedback*>heads(s, viewer.rows[<int>VIEWER_FEEDBACK])


cdef inline int64_t time_of(const Feedback* feedback) noexcept nogil:
    return <int64_t>feedback.second * 1000 + feedback.millisecond


cdef inline bint is_live(const State* s, const Viewer* viewer, int32_t video) noexcept nogil:
    """Whether a slot in a viewer's rows still holds the video that it held at their last event."""
    return video >= 0 and (viewer.evictions == s.header.evictions
                           or 0 < s.videos[video].serial <= viewer.serial)


cdef void drop_evicted(State* s, Viewer* viewer) noexcept nogil
cdef void remove_elements(State* s, Span* row, uint32_t first, uint32_t count, size_t size) noexcept nogil
cdef void trim_history(State* s, Viewer* viewer) noexcept nogil
