"""A request's rules, in the form in which retrieval tests them."""

from walker_ext.state.heap cimport heads
from walker_ext.state.tables cimport COUNTRIES, TAGS, Span


cdef class CompiledRules:
    """Countries and tags are hashes, and lists of them are packed."""

    def __init__(self, *, uint64_t country, tuple facets, bytes tags, bytes excluded_tags):
        self.buffers = tags, excluded_tags
        self.filter.country, self.filter.facets = country, facets
        self.filter.tags, self.filter.tag_count = <const uint64_t*><const char*>tags, len(tags) // 8
        self.filter.excluded_tags = <const uint64_t*><const char*>excluded_tags
        self.filter.excluded_tag_count = len(excluded_tags) // 8


cdef inline bint has_any(const State* s, Span row, const uint64_t* wanted, int32_t count) noexcept nogil:
    cdef const uint64_t* held = <const uint64_t*>heads(s, row)
    cdef int32_t i, j
    for i in range(<int32_t>row.length):
        for j in range(count):
            if held[i] == wanted[j]:
                return True
    return False


cdef bint passes(const State* s, const Filter* rules, const Video* video) noexcept nogil:
    cdef Span countries = video.rows[<int>COUNTRIES], tags = video.rows[<int>TAGS]
    return ((not countries.length or has_any(s, countries, &rules.country, 1))
            and (not rules.tag_count or has_any(s, tags, rules.tags, rules.tag_count))
            and not has_any(s, tags, rules.excluded_tags, rules.excluded_tag_count))
