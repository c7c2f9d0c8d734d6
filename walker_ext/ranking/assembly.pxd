from libc.stdint cimport int32_t

from walker_ext.ranking.workspace cimport Query, Workspace
from walker_ext.simd cimport vectorized
from walker_ext.state.tables cimport Pick, State


cdef vectorized assemble(const State* s, const Query* query, Workspace* w, Pick* picks,
                         int32_t* length) noexcept nogil
