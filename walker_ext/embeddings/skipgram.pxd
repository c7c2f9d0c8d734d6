"""What the two skip-gram kernels share: `skipgram` learns from a stream, and `word2vec` from a file."""

from walker_ext.simd cimport LANES, lanes, splat, where_positive


cdef inline void check_model(float[:, ::1] inputs, float[:, ::1] outputs, int window) except *:
    if inputs.shape[1] % LANES or inputs.shape[0] != outputs.shape[0] or inputs.shape[1] != outputs.shape[1]:
        raise ValueError(f"inputs and outputs need one shape, with rows of a multiple of {LANES}")
    if window < 1:
        raise ValueError("the window needs at least one token")


cdef inline lanes sigmoid(lanes x) noexcept nogil:
    """Within 1e-4. e**-x is the 32nd power of e**(-x / 32), which a short series gives down to e**-1."""
    cdef lanes one = splat(1), y = one - x * splat(1.0 / 32)
    y = where_positive(y, y) - one
    y = one + y * (one + y * (splat(0.5) + y * splat(1.0 / 6)))
    for _ in range(5):
        y = y * y
    return one / (one + y)
