# distutils: language = c++
"""A request's rules, in the form in which ranking applies them: bitmaps of videos, factors and caps.

They are good only while the model's lock is held, and for one list at a time.
"""

from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.unordered_map cimport unordered_map
from libcpp.unordered_set cimport unordered_set
from libcpp.vector cimport vector

from walker_ext.ranking.search cimport NewestSearch, PopularSearch
from walker_ext.state.attributes cimport NUMERIC, Field, number_of, read_fields, term_of


cdef double MAX_BOOST = 1e9  # of all boosts together, so that a score can be written

cdef cppclass Rest:
    void* popular
    void* newest
    int32_t publisher
    double now
    size_t words
    const uint64_t* allowed  # before caps narrowed it
    vector[pair[size_t, double]] boosts  # the address of a bitmap, and a factor
    unordered_map[uint64_t, int32_t] caps  # by key
    # Of the list that is being made:
    unordered_map[uint64_t, int32_t] counts  # by term
    vector[int32_t] taken
    vector[Field] full  # values that turned a video away, and that `narrowed` still allows
    unordered_set[uint64_t] full_terms
    vector[uint64_t] narrowed
    vector[uint64_t] scratch
    vector[Field] fields


cdef const uint64_t* address_of(const uint64_t[::1] bitmap, size_t words) except NULL:
    if <size_t>bitmap.shape[0] != words:
        raise ValueError("a bitmap must cover the slots")
    return &bitmap[0]


cdef class CompiledRules:
    def __cinit__(self):
        self.rest, self.filter.owner, self.filter.candidate_count = new Rest(), <void*>self, -1

    def __dealloc__(self):
        cdef Rest* rest = <Rest*>self.rest
        del rest

    def __init__(self, PopularSearch popular not None, int32_t publisher, tuple facets, allowed, boosts,
                 caps):
        """`boosts` are pairs of a bitmap and a factor, and `caps` pairs of a key and a count."""
        cdef Rest* rest = <Rest*>self.rest
        self.references = [popular, allowed, boosts]
        rest.popular, rest.publisher = <void*>popular, publisher
        rest.words = popular.index.tables.state.header.videos.used // 64 + 1
        self.filter.facets = facets
        if allowed is not None:
            self.filter.allowed = rest.allowed = address_of(allowed, rest.words)
        for bitmap, factor in boosts:
            rest.boosts.push_back(pair[size_t, double](<size_t>address_of(bitmap, rest.words), factor))
        for key, most in caps:
            rest.caps[key] = min(<int32_t>most, rest.caps[key]) if rest.caps.count(key) else most
        self.filter.boosts, self.filter.has_caps = rest.boosts.size(), not rest.caps.empty()

    def rank_only(self, const int32_t[::1] candidates, bint keep_order):
        """The bitmap must allow no others."""
        self.references.append(candidates)
        self.filter.candidates = &candidates[0] if candidates.shape[0] else NULL
        self.filter.candidate_count, self.filter.keeps_order = candidates.shape[0], keep_order

    def rank_newest(self, NewestSearch search not None, double now):
        cdef Rest* rest = <Rest*>self.rest
        self.references.append(search)
        rest.newest, rest.now = <void*>search, now
        self.filter.newest, self.filter.keeps_order, self.filter.candidate_count = True, True, -1


cdef inline Rest* rest_of(const Filter* rules) noexcept nogil:
    return <Rest*>(<CompiledRules>rules.owner).rest


cdef void start_search(const Filter* rules, int32_t boost) noexcept nogil:
    """Of the videos that pass, best first. With a boost's number, and not -1, of those that it favours."""
    cdef Rest* rest = rest_of(rules)
    cdef const uint64_t* among = rules.allowed
    cdef const uint64_t* boosted
    cdef uint64_t flip
    cdef size_t i
    if boost >= 0:
        boosted = <const uint64_t*>rest.boosts[boost].first
        flip = ~0ULL if rest.boosts[boost].second < 1 else 0
        rest.scratch.resize(rest.words)
        for i in range(rest.words):
            rest.scratch[i] = (boosted[i] ^ flip) & (among[i] if among else ~0ULL)
        among = rest.scratch.data()
    if rules.newest:
        (<NewestSearch>rest.newest).start(rest.publisher, among, rest.now)
    else:
        (<PopularSearch>rest.popular).start(rest.publisher, among)


cdef int32_t next_found(const Filter* rules) noexcept nogil:
    """-1 at the end."""
    cdef Rest* rest = rest_of(rules)
    return (<NewestSearch>rest.newest).next() if rules.newest else (<PopularSearch>rest.popular).next()


cdef float boost_of(const Filter* rules, int32_t slot) noexcept nogil:
    cdef double factor = 1
    for boost in rest_of(rules).boosts:
        if has_slot(<const uint64_t*>boost.first, slot):
            factor *= boost.second
    return min(factor, MAX_BOOST)


cdef void start_list(const Filter* rules) noexcept nogil:
    """Forget what the last list used of the caps."""
    cdef Rest* rest = rest_of(rules)
    (<Filter*>rules).allowed = rest.allowed
    rest.counts.clear()
    rest.taken.clear()
    rest.full.clear()
    rest.full_terms.clear()


cdef bint fits_caps(const State* s, const Filter* rules, int32_t slot) noexcept nogil:
    """Whether the list has room for the video under `max_per`. If so, it is counted as taken."""
    cdef Rest* rest = rest_of(rules)
    cdef unordered_set[uint64_t] terms  # a record may give a tag twice
    cdef uint64_t term
    cdef Field field
    cdef bint fits = True
    read_fields(s, slot, rest.fields)
    for field in rest.fields:
        if rest.caps.count(field.key >> 1 << 1):
            term = term_of(rest.publisher, field)
            terms.insert(term)
            if rest.counts[term] >= rest.caps[field.key >> 1 << 1]:
                fits = False
                if rest.full_terms.insert(term).second:
                    rest.full.push_back(field)
    if fits:
        rest.taken.push_back(slot)
        for term in terms:
            rest.counts[term] += 1
    return fits


cdef bint narrow_to_caps(const Filter* rules) noexcept nogil:
    """Bar what was taken, and every video with a value that turned one away. False if none did."""
    cdef Rest* rest = rest_of(rules)
    cdef unordered_map[uint64_t, vector[pair[double, double]]] numbers  # by key, for one pass over each
    cdef Field field
    cdef int32_t slot
    cdef size_t i
    if rest.full.empty():
        return False
    if not rules.allowed:
        rest.narrowed.assign(rest.words, ~0ULL)
    elif rules.allowed == rest.allowed:
        rest.narrowed.assign(<uint64_t*>rest.allowed, <uint64_t*>rest.allowed + rest.words)
    rest.scratch.assign(rest.words, 0)
    for field in rest.full:
        if field.key & NUMERIC:
            numbers[field.key - NUMERIC].push_back(pair[double, double](number_of(field), number_of(field)))
        else:
            (<PopularSearch>rest.popular).index.mark_text(
                rest.publisher, field, rest.narrowed.data(), rest.scratch.data())
    for entry in numbers:
        sort(entry.second.begin(), entry.second.end())
        (<PopularSearch>rest.popular).index.mark_numbers(
            rest.publisher, entry.first, <double*>entry.second.data(), entry.second.size(),
            rest.narrowed.data(), rest.scratch.data())
    for slot in rest.taken:
        rest.scratch[slot >> 6] |= 1ULL << (slot & 63)
    for i in range(rest.words):
        rest.narrowed[i] &= ~rest.scratch[i]
    rest.full.clear()
    (<Filter*>rules).allowed = rest.narrowed.data()
    return True
