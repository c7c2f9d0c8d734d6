"""Vector arithmetic and random numbers for all kernels."""

from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef extern from "simd.h" nogil:
    ctypedef void vectorized
    ctypedef float lanes  # LANES floats; declared as one so that Cython passes + - * / through to C
    ctypedef float half_lanes  # half as many, which fit a register without AVX-512 too
    enum: LANES
    int lanes_per_register()
    lanes load "load_lanes"(const float* address)
    void store "store_lanes"(float* address, lanes value)
    lanes splat(float value)
    lanes where_positive(lanes test, lanes value)
    float total(lanes value)
    void prefetch(const void* address)
    void prefetch_to_write(const void* address)
    int32_t float_bits(float value)
    float bits_float(int32_t bits)

cdef enum:
    CACHE_LINE = 64  # bytes


cdef inline void prefetch_bytes(const void* start, size_t size) noexcept nogil:
    cdef const char* line = <const char*>(<size_t>start & -CACHE_LINE)
    while line < <const char*>start + size:
        prefetch(line)
        line += CACHE_LINE


cdef inline float dot(const float* a, const float* b, Py_ssize_t size) noexcept nogil:
    """`size` is a multiple of LANES."""
    cdef float partial[LANES]  # not `lanes`, which narrower registers would carry through memory
    cdef Py_ssize_t i, lane
    for lane in range(LANES):
        partial[lane] = 0
    for i in range(size // LANES):
        for lane in range(LANES):
            partial[lane] += a[i * LANES + lane] * b[i * LANES + lane]
    return total(load(partial))


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    """SplitMix64's finaliser (Steele, Lea and Flood 2014): a bijection that spreads every bit."""
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9ULL
    value = (value ^ (value >> 27)) * 0x94D049BB133111EBULL
    return value ^ (value >> 31)


cdef inline uint64_t draw(uint64_t* state) noexcept nogil:
    """The next 64 random bits."""
    state[0] += 0x9E3779B97F4A7C15ULL
    return scramble(state[0])


cdef inline uint32_t below(uint32_t bits, uint32_t bound) noexcept nogil:
    """Map 32 random bits onto range(bound)."""
    return (<uint64_t>bits * bound) >> 32
