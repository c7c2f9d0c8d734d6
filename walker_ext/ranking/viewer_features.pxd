from walker_ext.ranking.workspace cimport Query, Workspace
from walker_ext.simd cimport vectorized
from walker_ext.state.tables cimport State


cdef vectorized extract_viewer_features(const State* s, const Query* query, Workspace* w) noexcept nogil
