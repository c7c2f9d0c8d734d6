"""What the features of a video and those of a viewer are both made with."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t

from walker_ext.ranking.feature_table cimport RESEMBLANCE, Feature
from walker_ext.ranking.workspace cimport MAX_CANDIDATES, Workspace, place_of
from walker_ext.simd cimport LANES, bits_float, dot, float_bits
from walker_ext.state.heap cimport slots_of, weights_of
from walker_ext.state.tables cimport ALIKE, Span, State, Video


cdef enum:
    FEW_VIEWS = 5  # added to a video's views under a rate, so that one play does not make it 100%


cdef inline float quick_log(float x) noexcept nogil:
    """Good to 2e-6, and plain arithmetic, so that loops over it vectorise."""
    cdef int32_t exponent = (float_bits(x) - 0x3F3504F3) >> 23  # leaves a mantissa around 1
    cdef float mantissa = bits_float(float_bits(x) - (exponent << 23))
    cdef float z = (mantissa - <float>1) / (mantissa + <float>1)
    return exponent * <float>0.69314718 + z * (<float>2 + z * z * (<float>0.6666667 + z * z * <float>0.4))


cdef inline int32_t padded(const Workspace* w) noexcept nogil:
    return (w.n + LANES - 1) & -LANES


cdef inline int32_t match(const State* s, const Workspace* w, Span row, int32_t* entries) noexcept nogil:
    """The positions in a row of those that are candidates, and how many."""
    cdef const int32_t* slots = slots_of(s, row)
    cdef int32_t i, n = 0
    for i in range(<int32_t>row.length):
        entries[n] = i
        n += place_of(w, slots[i]) >= 0
    return n


cdef inline void extract_resemblance(const State* s, Workspace* w, const Video* source,
                                     float weight) noexcept nogil:
    cdef Span row = source.rows[<int>ALIKE]
    cdef float* resemblance = w.features[<int>RESEMBLANCE]
    cdef int32_t i, c
    for i in range(<int32_t>row.length):
        c = place_of(w, slots_of(s, row)[i])
        if c >= 0:
            resemblance[c] = max(resemblance[c], weight * weights_of(s, row)[i])


cdef inline void extract_vectors(const State* s, Workspace* w, const float* source,
                                 Feature affinity) noexcept nogil:
    """The directional score, and in the next feature the cosine of the inputs."""
    cdef size_t d = s.dimensions, slot
    cdef float squares[MAX_CANDIDATES]
    cdef float own = dot(source, source, d)
    cdef float* cosine = w.features[<int>affinity + 1]
    cdef int32_t c
    for c in range(w.n):
        slot = w.candidates[c]
        w.features[<int>affinity][c] = <float>0.5 * dot(source, s.outputs + slot * d, d)
        cosine[c] = dot(source, s.inputs + slot * d, d)
        squares[c] = dot(s.inputs + slot * d, s.inputs + slot * d, d)
    for c in range(w.n):
        cosine[c] *= <float>2 / sqrtf(own * squares[c] + <float>1e-12)
