from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from walker_ext.state.tables cimport State, Tables


cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(uint64_t bits)
    int lowest_bit "__builtin_ctzll"(uint64_t bits)

cpdef enum BuiltInKey:  # even, as the hash of an attribute's name is
    MEMBER_KEY = 0  # every video of a publisher
    TAGS_KEY = 2
    COUNTRIES_KEY = 4
    DURATION_KEY = 6
    SERIES_KEY = 8
    PUBLISHED_KEY = 10

cdef enum:
    NUMERIC = 1  # added to the key of a field whose value is a number

ctypedef struct Field:  # one value of one key, as in a video's ATTRIBUTES row
    uint64_t key
    uint64_t value  # the hash of a text, or the bits of a double

ctypedef struct Word:  # a set within the 64 slots from 64 * at
    uint32_t at
    uint64_t bits

cdef cppclass Block:  # a Word whose videos each have a number
    uint32_t at
    uint64_t bits
    double low
    double high
    vector[double] values  # in the order of the bits

ctypedef fused Entry:
    Word
    Block


cdef class AttributeIndex:
    cdef Tables tables
    cdef unordered_map[uint64_t, vector[Word]] postings
    cdef unordered_map[uint64_t, vector[Block]] columns
    cdef unordered_map[int32_t, uint32_t] member_counts
    cdef vector[Field] fields
    cdef readonly uint64_t version

    cdef bint post(self, uint64_t term, int32_t slot) noexcept nogil
    cdef bint unpost(self, uint64_t term, int32_t slot) noexcept nogil
    cdef void insert(self, int32_t slot) noexcept nogil
    cdef void erase(self, int32_t slot) noexcept nogil
    cdef const vector[Word]* members(self, int32_t publisher) noexcept nogil
    cdef const vector[Block]* column(self, int32_t publisher, uint64_t key) noexcept nogil
    cdef void mark_text(self, int32_t publisher, Field field, const uint64_t* among,
                        uint64_t* out) noexcept nogil
    cdef void mark_numbers(self, int32_t publisher, uint64_t key, const double* ranges, size_t count,
                           const uint64_t* among, uint64_t* out) noexcept nogil


cdef void read_fields(const State* s, int32_t slot, vector[Field]& fields) noexcept nogil
cdef uint64_t term_of(int32_t publisher, Field field) noexcept nogil
cdef double number_of(Field field) noexcept nogil
