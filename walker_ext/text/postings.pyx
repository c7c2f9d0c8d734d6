"""Terms of folded text, an inverted index over them, and TF-IDF neighbours.

A document is a row of TERMS entries. Entries with the same term and owner form a doubly linked chain, so
adding or removing a document costs O(TERMS), and a search walks outwards from the document's own entries.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, logf, sqrtf
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from walker_ext.simd cimport prefetch, scramble
from walker_ext.text.terms cimport (
    NEWLINE, NUMERIC, SPACE, Chain, Document, Entry, Scored, Word,
    are_episodes, cell_of, episode_term, in_id_order, in_series, keep_best, read_word
)


cdef enum:
    TERMS = 32
    WORDS = 512  # distinct words read of one document
    CHAINS = 12  # a search follows the document's weightiest terms,
    STEPS = 768  # for this many entries in all,
    SHORTLIST = 64  # and takes the exact cosine of the best that it met
    MET = 2048  # cells of the hash table of the STEPS documents that it meets
    WORD_CELLS = 2 * WORDS  # of that of a document's words
    TERM_CELLS = 4 * TERMS  # of that of a vector; most look-ups miss, and sparse cells end them soon
    TAGS = 1  # the fields' order, after the title
    DESCRIPTION = 2

# Weights are from the middle of the range that best foretold next plays in tutorial and film logs.
cdef float[3] FIELD_WEIGHTS = [1.0, 2.0, 0.4]
cdef float COUNTER_WEIGHT = 0.25  # "E3" is rare, but says little of what a title is about
cdef float IDF_FLOOR = 2.0  # plain IDF makes too much of a rare word, and nothing of a series' name
cdef float MIN_COSINE = 0.01  # below this, what two texts share is chance
cdef float SEQUEL_WEIGHT = 1e-6  # weight of a term that only lets consecutive episodes find each other
cdef float SEQUEL_PRIORITY = 10 / SEQUEL_WEIGHT  # its chain is always followed, and then counts for 10

ENTRY = np.dtype([("term", "u4"), ("weight", "f4"), ("newer", "i4"), ("older", "i4")])
DOCUMENT = np.dtype([
    ("slot", "i4"), ("owner", "i4"), ("series", "u4"), ("season", "i4"), ("episode", "i4"),
    ("serial", "u4"), ("floor", "f4"), ("offered", "u1"), ("waiting", "u1"),
])
CHAIN = np.dtype([("key", "u8"), ("length", "i4"), ("newest", "i4")])
ROW_TERMS, MATCHES = TERMS, SHORTLIST


def extract(
    const uint32_t[::1] codes, const int32_t[::1] rows, const Document[::1] documents, Entry[:, ::1] entries
):
    """Fill `rows` of `entries` from `codes`, which holds a line each of title, tags and description.

    A term's weight is the root of the summed squares of its occurrences' weights. Terms of the title and
    tags are kept first, then the longest and most repeated of the description.
    """
    cdef Scored[WORD_CELLS] squares
    cdef Scored[WORDS] merits  # of cells of `squares`, in order of appearance
    cdef int[WORD_CELLS] merit_at
    cdef Scored[TERMS] best
    cdef Py_ssize_t i, at = 0
    cdef int field, count, size, cell, j, sequel_terms
    cdef float weight, merit
    cdef Word word
    cdef Entry* row
    with nogil:
        memset(squares, 0, sizeof(squares))
        for i in range(rows.shape[0]):
            count = field = size = 0
            while field <= DESCRIPTION:
                if codes[at] <= SPACE:
                    field += codes[at] == NEWLINE
                    at += 1
                    continue
                word = read_word(&codes[at], field == TAGS)
                at += word.step
                cell = cell_of(squares, WORD_CELLS, word.term)
                if not squares[cell].score:
                    if count == WORDS:
                        continue
                    squares[cell].item, merits[count], merit_at[cell] = word.term, Scored(cell, 0), count
                    count += 1
                weight = FIELD_WEIGHTS[field] * (COUNTER_WEIGHT if word.is_counter else 1)
                squares[cell].score += weight * weight
                merit = squares[cell].score * word.merit if field == DESCRIPTION else INFINITY
                merits[merit_at[cell]].score = max(merits[merit_at[cell]].score, merit)

            row, sequel_terms = &entries[rows[i], 0], 2 if documents[rows[i]].series else 0
            memset(row, 0, TERMS * sizeof(Entry))
            for j in range(count):
                size = keep_best(best, size, TERMS - sequel_terms, merits[j].item, merits[j].score)
            for j in range(size):
                row[j] = Entry(squares[best[j].item].item, sqrtf(squares[best[j].item].score), -1, -1)
            for j in range(sequel_terms):
                row[size + j] = Entry(episode_term(&documents[rows[i]], j), SEQUEL_WEIGHT, -1, -1)
            for j in range(count):
                squares[merits[j].item].score = 0


@cython.final
cdef class Postings:
    """A view of the index's arrays. `chains` is a hash table of a power of two cells, never full.

    Unlike a directory's buckets, its cells hold their values: a match reads some 2,000 chains' lengths, and
    a step to a record elsewhere would double its cache misses.
    """

    cdef const Document[::1] documents
    cdef Entry[::1] entries
    cdef Chain[::1] chains

    def __init__(self, documents, entries, chains):
        self.documents, self.entries, self.chains = documents, entries.reshape(-1), chains

    cdef inline uint64_t home(self, uint64_t key) noexcept nogil:
        return scramble(key) & (self.chains.shape[0] - 1)

    cdef inline uint64_t key(self, int32_t entry) noexcept nogil:
        return <uint64_t>self.documents[entry // TERMS].owner << 32 | self.entries[entry].term

    cdef inline Chain* chain(self, uint64_t key) noexcept nogil:
        """The key's cell, or the free one where it belongs."""
        cdef uint64_t at = self.home(key)
        while self.chains[at].length and self.chains[at].key != key:
            at = (at + 1) & (self.chains.shape[0] - 1)
        return &self.chains[at]

    cdef inline int32_t row_end(self, int32_t row) noexcept nogil:
        """One past the row's last entry. The caller is about to visit their chains, so fetch those."""
        cdef int32_t end = row * TERMS
        while end < (row + 1) * TERMS and self.entries[end].weight:
            prefetch(&self.chains[self.home(self.key(end))])
            end += 1
        return end

    def rehash(self, const Chain[::1] old):
        """Take in the chains of a smaller table."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(old.shape[0]):
                if old[i].length:
                    self.chain(old[i].key)[0] = old[i]

    def link(self, const int32_t[::1] rows):
        """Returns the number of chains begun."""
        cdef Py_ssize_t i, begun = 0
        cdef int32_t entry
        cdef Chain* chain
        with nogil:
            for i in range(rows.shape[0]):
                for entry in range(rows[i] * TERMS, self.row_end(rows[i])):
                    chain = self.chain(self.key(entry))
                    self.entries[entry].newer = self.entries[entry].older = -1
                    if chain.length:
                        self.entries[entry].older = chain.newest
                        self.entries[chain.newest].newer = entry
                    begun += not chain.length
                    chain[0] = Chain(self.key(entry), chain.length + 1, entry)
        return begun

    def unlink(self, const int32_t[::1] rows):
        """Returns the number of chains ended."""
        cdef Py_ssize_t i, ended = 0
        cdef int32_t entry, newer, older
        cdef Chain* chain
        with nogil:
            for i in range(rows.shape[0]):
                for entry in range(rows[i] * TERMS, self.row_end(rows[i])):
                    chain = self.chain(self.key(entry))
                    newer, older = self.entries[entry].newer, self.entries[entry].older
                    if older >= 0:
                        self.entries[older].newer = newer
                    if newer >= 0:
                        self.entries[newer].older = older
                    else:
                        chain.newest = older
                    chain.length -= 1
                    if not chain.length:
                        self.close_gap(chain - &self.chains[0])
                        ended += 1
        return ended

    cdef void close_gap(self, uint64_t gap) noexcept nogil:
        """Deletion from linear probing without tombstones (Knuth's Algorithm R)."""
        cdef uint64_t mask = self.chains.shape[0] - 1, at = (gap + 1) & mask
        while self.chains[at].length:
            if (at - self.home(self.chains[at].key)) & mask >= (at - gap) & mask:
                self.chains[gap], gap = self.chains[at], at
                self.chains[gap].length = 0
            at = (at + 1) & mask

    cdef int weigh(self, int32_t row, float size, float* vector) noexcept nogil:
        """The row's unit TF-IDF vector in a catalogue of `size` documents. Returns its length."""
        cdef int j, length = self.row_end(row) - row * TERMS
        cdef float norm = 0
        for j in range(length):
            vector[j] = logf((size + 1) / self.chain(self.key(row * TERMS + j)).length) + IDF_FLOOR
            vector[j] *= self.entries[row * TERMS + j].weight
            norm += vector[j] * vector[j]
        for j in range(length):
            vector[j] /= sqrtf(norm)
        return length

    cdef int walk(self, int32_t row, const float* vector, int length, Scored* met) noexcept nogil:
        """Up to STEPS documents that share terms with `row`, with a rough score. Returns their number.

        The chains take turns: rare terms are followed to their end, and cache misses overlap.
        """
        cdef Scored[CHAINS] chosen
        cdef Scored[2 * CHAINS] cursors
        cdef bint[2 * CHAINS] forwards
        cdef Scored[MET] cells
        cdef int[STEPS] order
        cdef int j, cell, live, size = 0, count = 0, steps = 0
        cdef int32_t at
        cdef float worth
        cdef Entry* entry
        for j in range(length):
            entry = &self.entries[row * TERMS + j]
            if entry.newer >= 0 or entry.older >= 0:
                worth = vector[j] * vector[j] / entry.weight
                if entry.weight == SEQUEL_WEIGHT:
                    worth = SEQUEL_PRIORITY
                size = keep_best(chosen, size, CHAINS, row * TERMS + j, worth)
        for j in range(size):  # a long chain is only sampled, so being met in it must not crowd out the rest
            chosen[j].score /= sqrtf(1 + self.chain(self.key(chosen[j].item)).length / <float>SHORTLIST)
        live = 2 * size  # cursors: each chain is followed both ways
        for j in range(live):
            cursors[j], forwards[j] = chosen[j // 2], j % 2
        j = 0
        memset(cells, 0, sizeof(cells))
        while live and steps < STEPS:
            j = j + 1 if j + 1 < live else 0
            entry = &self.entries[cursors[j].item]
            at = entry.newer if forwards[j] else entry.older
            if at < 0:
                live -= 1
                cursors[j], forwards[j] = cursors[live], forwards[live]
                continue
            cursors[j].item, entry = at, &self.entries[at]
            prefetch(&self.entries[max(0, entry.newer if forwards[j] else entry.older)])
            cell = cell_of(cells, MET, at // TERMS)
            if not cells[cell].score:
                order[count], cells[cell].item = cell, at // TERMS
                count += 1
            cells[cell].score += cursors[j].score * entry.weight
            steps += 1
        for j in range(count):
            met[j] = cells[order[j]]
        return count

    def mark_nearby(self, const int32_t[::1] rows, const float[::1] sizes, uint8_t[::1] marks):
        """Mark the documents that a search from any of `rows` meets."""
        cdef float[TERMS] vector
        cdef Scored[STEPS] met
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(rows.shape[0]):
                for j in range(self.walk(rows[i], vector, self.weigh(rows[i], sizes[i], vector), met)):
                    marks[met[j].item] = True

    cdef float cosine(
        self, const Scored* terms, float square, int32_t other, float size, uint32_t skipped
    ) noexcept nogil:
        """Of `other` and a vector in a small hash table, without the terms that have a `skipped` bit.

        `square` is that vector's squared length without them.
        """
        cdef float[TERMS] vector
        cdef float product = 0, other_square = 0
        cdef uint32_t term
        cdef int j
        for j in range(self.weigh(other, size, vector)):
            term = self.entries[other * TERMS + j].term
            if not term & skipped:
                product += vector[j] * terms[cell_of(terms, TERM_CELLS, term)].score
                other_square += vector[j] * vector[j]
        if not product:
            return square == other_square == 0  # two titles of nothing but numbers are alike
        return min(product / sqrtf(square * other_square), 1)

    def match(
        self, const int32_t[::1] rows, const float[::1] sizes,
        int32_t[:, ::1] found, float[:, ::1] onward, float[:, ::1] back,
    ):
        """Write each row's shortlist, in no order, with scores to and from it. Other cells are left alone."""
        cdef float[TERMS] vector
        cdef Scored[TERM_CELLS] terms
        cdef Scored[STEPS] met
        cdef Scored[SHORTLIST] best
        cdef Py_ssize_t i
        cdef int j, length, size
        cdef uint32_t term
        cdef float cosine, to, fro, square_of_words
        cdef const Document* own
        cdef const Document* other
        with nogil:
            for i in range(rows.shape[0]):
                own, size, square_of_words = &self.documents[rows[i]], 0, 0
                length = self.weigh(rows[i], sizes[i], vector)
                memset(terms, 0, sizeof(terms))
                for j in range(length):
                    term = self.entries[rows[i] * TERMS + j].term
                    terms[cell_of(terms, TERM_CELLS, term)] = Scored(term, vector[j])
                    square_of_words += 0 if term & NUMERIC else vector[j] * vector[j]
                for j in range(self.walk(rows[i], vector, length, met)):
                    if size < SHORTLIST or met[j].score > best[SHORTLIST - 1].score:
                        if self.documents[met[j].item].offered and <int32_t>met[j].item != rows[i]:
                            size = keep_best(best, size, SHORTLIST, met[j].item, met[j].score)
                for j in range(size):
                    other = &self.documents[best[j].item]
                    if are_episodes(own, other):  # their numbers count as an order, not as words
                        cosine = self.cosine(terms, square_of_words, best[j].item, sizes[i], NUMERIC)
                        to, fro = in_series(cosine, own, other), in_series(cosine, other, own)
                    else:
                        cosine = self.cosine(terms, 1, best[j].item, sizes[i], 0)
                        to, fro = in_id_order(cosine, own, other), in_id_order(cosine, other, own)
                    if cosine >= MIN_COSINE:
                        found[i, j], onward[i, j], back[i, j] = best[j].item, to, fro


def offer(
    int32_t[:, ::1] neighbors, float[:, ::1] scores,
    const int32_t[::1] rows, const int32_t[::1] slots, const float[::1] offers,
):
    """Put slots[i] into the sorted row rows[i] if offers[i] earns it a place, or move it if it is there."""
    cdef Py_ssize_t i, row, at, last = neighbors.shape[1] - 1
    with nogil:
        for i in range(rows.shape[0]):
            row, at = rows[i], 0
            while at < last and neighbors[row, at] != slots[i]:
                at += 1
            if neighbors[row, at] != slots[i] and offers[i] <= scores[row, at]:
                continue
            while at < last and scores[row, at + 1] > offers[i]:
                neighbors[row, at], scores[row, at] = neighbors[row, at + 1], scores[row, at + 1]
                at += 1
            while at and scores[row, at - 1] < offers[i]:
                neighbors[row, at], scores[row, at] = neighbors[row, at - 1], scores[row, at - 1]
                at -= 1
            neighbors[row, at], scores[row, at] = slots[i], offers[i]
