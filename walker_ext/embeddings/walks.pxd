from libc.stdint cimport int32_t, uint16_t, uint32_t


ctypedef struct Row:  # a node's links are choices[start:start + degree]
    uint32_t start
    uint32_t degree


ctypedef struct Choice:  # one link of a row, and one cell of the row's alias table
    int32_t target  # ascending within a row
    int32_t alias
    uint16_t threshold  # of 65,536 draws of this cell, this many go to `target` and the others to `alias`
    uint16_t share  # the link's part of the row's weight, as a float of 5 exponent and 11 mantissa bits


cdef void fill_choices(
    Choice* out, const int32_t* targets, const float* weights, int32_t n, int32_t* scratch
) noexcept nogil
