from walker_ext.ranking.workspace cimport Query, Workspace
from walker_ext.simd cimport vectorized
from walker_ext.state.tables cimport State


cdef vectorized extract_features(const State* s, const Query* query, Workspace* w) noexcept nogil
cdef vectorized compress(Workspace* w, int features) noexcept nogil
