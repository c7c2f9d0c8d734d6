# distutils: language = c++
"""An inverted index of tags, countries and attributes: from a value, or a range of numbers, to its videos.

A set of videos is a bitmap over slots, of which a posting list keeps the words that are not zero. All of it
follows from the videos' own rows, so no snapshot holds it. Callers hold the model's lock.
"""

from cython.operator cimport dereference
from libc.string cimport memcpy

from walker_ext.simd cimport prefetch_bytes, scramble, vectorized
from walker_ext.state.heap cimport heads, slots_of
from walker_ext.state.tables cimport ATTRIBUTES, COUNTRIES, MEMBERS, TAGS, Span, Video


cdef uint64_t ANY = 0xFFFFFFFFFFFFFFFFULL  # the value under which every video that has a key is posted
cdef enum:
    BLOCKS_AHEAD = 4  # prefetched in a scan of numbers

ANY_VALUE = ANY


cdef uint64_t term_of(int32_t publisher, Field field) noexcept nogil:
    return scramble(scramble(scramble(publisher) ^ field.key) ^ field.value)


cdef double number_of(Field field) noexcept nogil:
    cdef double number
    memcpy(&number, &field.value, 8)
    return number


cdef inline void read_labels(const State* s, Span row, uint64_t key, vector[Field]& fields) noexcept nogil:
    cdef uint32_t i
    for i in range(row.length):
        fields.push_back(Field(key, (<const uint64_t*>heads(s, row))[i]))


cdef inline bint has_field(vector[Field]& fields, uint64_t key) noexcept nogil:
    cdef size_t i
    for i in range(fields.size()):
        if fields[i].key == key:
            return True
    return False


cdef void read_fields(const State* s, int32_t slot, vector[Field]& fields) noexcept nogil:
    cdef const Video* video = s.videos + slot
    cdef Span row = video.rows[<int>ATTRIBUTES]
    cdef Field duration = Field(<uint64_t>DURATION_KEY | NUMERIC, 0)
    fields.assign(<Field*>heads(s, row), <Field*>heads(s, row) + row.length)
    if video.series and not has_field(fields, SERIES_KEY):  # a series that only the titles show
        fields.push_back(Field(SERIES_KEY, video.series))
    read_labels(s, video.rows[<int>TAGS], TAGS_KEY, fields)
    read_labels(s, video.rows[<int>COUNTRIES], COUNTRIES_KEY, fields)
    if video.duration:
        memcpy(&duration.value, &video.duration, 8)
        fields.push_back(duration)


cdef inline size_t locate(vector[Entry]& entries, uint32_t at) noexcept nogil:
    """Where the entry for that word is, or belongs. Slots mostly come in order, so the end is tried first."""
    cdef size_t low = 0, high = entries.size(), middle
    if high and entries[high - 1].at <= at:
        return high - (entries[high - 1].at == at)
    while low < high:
        middle = (low + high) // 2
        if entries[middle].at < at:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline uint64_t bit_of(int32_t slot) noexcept nogil:
    return 1ULL << (slot & 63)


cdef inline void add_number(vector[Block]& blocks, int32_t slot, double number) noexcept nogil:
    cdef size_t i = locate(blocks, slot >> 6)
    cdef Block empty
    if i == blocks.size() or blocks[i].at != slot >> 6:
        empty.at, empty.bits, empty.low, empty.high = slot >> 6, 0, number, number
        blocks.insert(blocks.begin() + i, empty)
    cdef Block* block = &blocks[i]
    if not block.bits & bit_of(slot):
        block.values.insert(block.values.begin() + count_bits(block.bits & bit_of(slot) - 1), number)
        block.bits |= bit_of(slot)
        block.low, block.high = min(block.low, number), max(block.high, number)


cdef inline void remove_number(vector[Block]& blocks, int32_t slot) noexcept nogil:
    cdef size_t i = locate(blocks, slot >> 6), j
    if i == blocks.size() or blocks[i].at != slot >> 6 or not blocks[i].bits & bit_of(slot):
        return
    cdef Block* block = &blocks[i]
    block.values.erase(block.values.begin() + count_bits(block.bits & bit_of(slot) - 1))
    block.bits &= ~bit_of(slot)
    if not block.bits:
        blocks.erase(blocks.begin() + i)
        return
    block.low = block.high = block.values[0]
    for j in range(block.values.size()):
        block.low, block.high = min(block.low, block.values[j]), max(block.high, block.values[j])


cdef inline size_t first_reaching(const double* ranges, size_t count, double number) noexcept nogil:
    """The first of those (low, high) pairs whose high is the number or more."""
    cdef size_t low = 0, middle
    while low < count:
        middle = (low + count) // 2
        if ranges[2 * middle + 1] < number:
            low = middle + 1
        else:
            count = middle
    return low


cdef vectorized mark_within(const double* values, uint64_t count, double low, double high,
                            uint64_t* out) noexcept nogil:
    cdef uint64_t i, hits = 0
    for i in range(count):
        hits |= <uint64_t>((values[i] >= low) & (values[i] <= high)) << i
    out[0] |= hits


cdef inline uint64_t within_any(const double* values, size_t length, const double* ranges,
                                size_t count) noexcept nogil:
    """A bit for each value that is in a range. The binary searches go in step, with no branch to guess."""
    cdef uint32_t places[64]
    cdef uint32_t half
    cdef const double* found
    cdef uint64_t hits = 0
    cdef size_t i
    for i in range(length):
        places[i] = 0
    while count > 1:  # to the last range that begins at or below the value, or else the first
        half = count // 2
        for i in range(length):
            places[i] += half * (ranges[2 * (places[i] + half)] <= values[i])
        count -= half
    for i in range(length):
        found = ranges + 2 * places[i]
        hits |= <uint64_t>((found[0] <= values[i]) & (values[i] <= found[1])) << i
    return hits


cdef inline uint64_t block_matches(const Block* block, const double* ranges, size_t count) noexcept nogil:
    cdef size_t at = first_reaching(ranges, count, block.low)
    cdef uint64_t hits = 0, matches = 0, rest = block.bits
    if at == count or ranges[2 * at] > block.high:
        return 0
    if ranges[2 * at] <= block.low and block.high <= ranges[2 * at + 1]:
        return block.bits
    if at + 1 == count:
        mark_within(block.values.const_data(), block.values.size(), ranges[2 * at], ranges[2 * at + 1], &hits)
    else:
        hits = within_any(block.values.const_data(), block.values.size(), ranges + 2 * at, count - at)
    if not ~rest:
        return hits
    while hits:  # from places among the values to the bits that they stand for
        matches |= (hits & 1) << lowest_bit(rest)
        hits, rest = hits >> 1, rest & rest - 1
    return matches


cdef class AttributeIndex:
    """`version` rises with every change that could change a selection."""

    def __init__(self, Tables tables):
        self.tables = tables

    def add(self, int32_t slot):
        """After the video's rows have been written."""
        self.insert(slot)

    def remove(self, int32_t slot):
        """Before the video's rows are changed."""
        self.erase(slot)

    def add_all(self, const int32_t[::1] slots):
        cdef Py_ssize_t i
        for i in range(slots.shape[0]):
            self.insert(slots[i])

    def remove_all(self, const int32_t[::1] slots):
        cdef Py_ssize_t i
        for i in range(slots.shape[0]):
            self.erase(slots[i])

    def forget(self, const int32_t[::1] slots):
        """Before the slots are freed."""
        cdef int32_t publisher
        cdef Py_ssize_t i
        for i in range(slots.shape[0]):
            self.erase(slots[i])
            publisher = self.tables.state.videos[slots[i]].id.publisher
            if self.unpost(term_of(publisher, Field(MEMBER_KEY, ANY)), slots[i]):
                self.member_counts[publisher] -= 1

    def has_key(self, int32_t publisher, uint64_t key):
        return self.postings.count(term_of(publisher, Field(key, ANY))) > 0

    @property
    def words(self):
        """The length of a bitmap of all slots."""
        return self.tables.state.header.videos.used // 64 + 1

    def select(self, int32_t publisher, uint64_t key, texts, const double[:, ::1] ranges,
               const uint64_t[::1] among, uint64_t[::1] out):
        """Add to `out` those of `among` that have one of the hashed texts, or a number in one of the ranges.

        Ranges are [low, high], in order and apart. The cost is that of the words which hold the texts, and of
        those which hold a number of the key.
        """
        if not among.shape[0] == out.shape[0] == self.words:
            raise ValueError("a bitmap must cover the slots")
        for text in texts:
            self.mark_text(publisher, Field(key, text), &among[0], &out[0])
        if ranges is not None and ranges.shape[0]:
            self.mark_numbers(publisher, key, &ranges[0, 0], ranges.shape[0], &among[0], &out[0])

    cdef void mark_text(self, int32_t publisher, Field field, const uint64_t* among,
                        uint64_t* out) noexcept nogil:
        cdef Word word
        found = self.postings.find(term_of(publisher, field))
        if found != self.postings.end():
            for word in dereference(found).second:
                out[word.at] |= word.bits & among[word.at]

    cdef void mark_numbers(self, int32_t publisher, uint64_t key, const double* ranges, size_t count,
                           const uint64_t* among, uint64_t* out) noexcept nogil:
        cdef const vector[Block]* column = self.column(publisher, key)
        cdef const Block* blocks = column.const_data() if column else NULL
        cdef size_t i, length = column.size() if column else 0
        cdef bint is_reading = False
        cdef uint64_t matches
        for i in range(length):
            if is_reading and i + BLOCKS_AHEAD < length:
                prefetch_bytes(blocks[i + BLOCKS_AHEAD].values.const_data(),
                               8 * blocks[i + BLOCKS_AHEAD].values.size())
            matches = block_matches(blocks + i, ranges, count) if blocks[i].bits & among[blocks[i].at] else 0
            is_reading = matches != 0 and matches != blocks[i].bits
            out[blocks[i].at] |= matches & among[blocks[i].at]

    cdef const vector[Block]* column(self, int32_t publisher, uint64_t key) noexcept nogil:
        """NULL if no video has a number for the key."""
        found = self.columns.find(term_of(publisher, Field(key, ANY)))
        return &dereference(found).second if found != self.columns.end() else NULL

    cdef const vector[Word]* members(self, int32_t publisher) noexcept nogil:
        """NULL if it has none. Events make videos without telling the index, so it catches up here."""
        cdef const State* s = &self.tables.state
        cdef Span row = s.publishers[publisher].rows[<int>MEMBERS]
        cdef uint64_t term = term_of(publisher, Field(MEMBER_KEY, ANY))
        cdef uint32_t* count = &self.member_counts[publisher]
        cdef uint32_t known = count[0], i
        for i in range(row.length):  # the new ones are last
            if count[0] == row.length:
                break
            count[0] += self.post(term, slots_of(s, row)[(known + i) % row.length])
        return &self.postings[term] if row.length else NULL

    cdef bint post(self, uint64_t term, int32_t slot) noexcept nogil:
        """False if it was there."""
        cdef vector[Word]* words = &self.postings[term]
        cdef size_t i = locate(words[0], slot >> 6)
        if i == words.size() or words[0][i].at != slot >> 6:
            words.insert(words.begin() + i, Word(slot >> 6, 0))
        cdef bint is_new = not words[0][i].bits & bit_of(slot)
        words[0][i].bits |= bit_of(slot)
        return is_new

    cdef bint unpost(self, uint64_t term, int32_t slot) noexcept nogil:
        """False if it was not there."""
        found = self.postings.find(term)
        if found == self.postings.end():
            return False
        cdef vector[Word]* words = &dereference(found).second
        cdef size_t i = locate(words[0], slot >> 6)
        if i == words.size() or words[0][i].at != slot >> 6 or not words[0][i].bits & bit_of(slot):
            return False
        words[0][i].bits &= ~bit_of(slot)
        if not words[0][i].bits:
            words.erase(words.begin() + i)
        if words.empty():
            self.postings.erase(found)
        return True

    cdef void insert(self, int32_t slot) noexcept nogil:
        cdef int32_t publisher = self.tables.state.videos[slot].id.publisher
        cdef uint64_t key_term
        cdef Field field
        read_fields(&self.tables.state, slot, self.fields)
        for field in self.fields:
            key_term = term_of(publisher, Field(field.key >> 1 << 1, ANY))
            self.post(key_term, slot)
            if field.key & NUMERIC:
                add_number(self.columns[key_term], slot, number_of(field))
            else:
                self.post(term_of(publisher, field), slot)
        self.version += 1

    cdef void erase(self, int32_t slot) noexcept nogil:
        cdef int32_t publisher = self.tables.state.videos[slot].id.publisher
        cdef uint64_t key_term
        cdef Field field
        read_fields(&self.tables.state, slot, self.fields)
        for field in self.fields:
            key_term = term_of(publisher, Field(field.key >> 1 << 1, ANY))
            self.unpost(key_term, slot)
            if field.key & NUMERIC:
                remove_number(self.columns[key_term], slot)
                if self.columns[key_term].empty():
                    self.columns.erase(key_term)
            else:
                self.unpost(term_of(publisher, field), slot)
        self.version += 1
