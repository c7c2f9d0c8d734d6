from libc.stdint cimport int32_t

from walker_ext.simd cimport LANES, vectorized
from walker_ext.ranking.workspace cimport Workspace


ctypedef struct Network:  # a view of a row of floats
    float* weights  # [features + 1][hidden] (the last are biases), [hidden] outputs, [features] linear
    int32_t features
    int32_t hidden  # a multiple of LANES


cdef inline int32_t weight_count(Network network) noexcept nogil:
    return (network.features + 2) * network.hidden + network.features


cdef inline int32_t row_length(Network network) noexcept nogil:
    """The weights, their sums of squared gradients, and their moving averages."""
    return 3 * weight_count(network)


cdef inline Network averaged(Network network) noexcept nogil:
    """What lists are ranked by: it is steadier than the weights, and a few odd examples cannot upset it."""
    network.weights += 2 * weight_count(network)
    return network


cdef void initialize(Network network) noexcept nogil
cdef void score_untrained(Network network, Workspace* w) noexcept nogil
cdef vectorized forward(Network network, Workspace* w) noexcept nogil
cdef vectorized softmax(float* scores, int32_t n) noexcept nogil
cdef vectorized backward(Network network, Workspace* w, const float* errors) noexcept nogil
