from libc.stdint cimport int32_t

from walker_ext.graph.popularity cimport Totals
from walker_ext.state.tables cimport Publisher, State


cdef void update_best_by_tag(State* s, Publisher* publisher, const Totals* totals) noexcept nogil
cdef void start_trial(State* s, Publisher* publisher, int32_t slot) noexcept nogil
cdef void end_trials(State* s, Publisher* publisher) noexcept nogil
