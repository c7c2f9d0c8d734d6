"""The records of the text index, and what is done to one word or one pair of documents."""

from libc.math cimport powf
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from walker_ext.simd cimport scramble


cdef enum:
    STEM = 5  # letters of a word that count: a stemmer for every language with suffixes
    NUMERIC = 1  # the bit of a term that marks "3", "S01E03" or "1999"
    NEWLINE = 10
    SPACE = 32

cdef packed struct Entry:
    uint32_t term
    float weight  # 0 pads a row
    int32_t newer
    int32_t older

cdef packed struct Document:
    int32_t slot
    int32_t owner
    uint32_t series
    int32_t season
    int32_t episode
    uint32_t serial  # one more than that of the video whose id comes just before
    float floor
    uint8_t offered
    uint8_t waiting

cdef packed struct Chain:
    uint64_t key
    int32_t length  # 0 marks a free cell
    int32_t newest

cdef struct Scored:
    uint32_t item
    float score

cdef struct Word:
    uint32_t term
    int step  # characters to the next word
    int merit
    bint is_counter  # a number, but no year


cdef inline int keep_best(Scored* best, int size, int room, uint32_t item, float score) noexcept nogil:
    """Insert into a list sorted by falling score, after equals. Returns the new size."""
    cdef int at = min(size, room - 1)
    if size == room and score <= best[at].score:
        return size
    while at and best[at - 1].score < score:
        best[at] = best[at - 1]
        at -= 1
    best[at] = Scored(item, score)
    return min(size + 1, room)


cdef inline int cell_of(const Scored* cells, int room, uint32_t item) noexcept nogil:
    """Where `item` is, or belongs, in a small hash table whose free cells score 0."""
    cdef int at = (item * 0x9E3779B1U >> 16) & (room - 1)
    while cells[at].score and cells[at].item != item:
        at = (at + 1) & (room - 1)
    return at


cdef inline bint unspaced(uint32_t code) noexcept nogil:
    """Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul: words are found as pairs of characters."""
    return code >= 0xE00 and (
        code < 0x10A0 or 0x1780 <= code < 0x1800 or 0x2E80 <= code < 0xA000 or 0xAC00 <= code < 0xFB00
        or code >= 0x20000
    )


cdef inline uint32_t episode_term(const Document* document, int ahead) noexcept nogil:
    cdef uint64_t season = scramble(<uint64_t>document.series << 32 | document.season)
    return scramble(season + document.episode + ahead) | NUMERIC


cdef inline Word read_word(const uint32_t* codes, bint is_tag) noexcept nogil:
    """The word, or the pair of unspaced characters, that starts at `codes`."""
    cdef int i, length = 0, digits = 0
    cdef uint64_t term = 0
    cdef Word word
    cdef bint is_number
    if unspaced(codes[0]):
        length = 1 + unspaced(codes[1])
        word.step = 1 if length == 2 and unspaced(codes[2]) else length  # pairs overlap
        word.merit = STEM**3
    else:
        while codes[length] > SPACE and not unspaced(codes[length]):
            digits += c"0" <= codes[length] <= c"9"
            length += 1
        word.step = length
        word.merit = min(length, STEM + 1) ** 3  # in any language, the common words are the short ones
    for i in range(length if digits or is_tag else min(length, STEM)):
        term = scramble(term + codes[i])
    is_number = not is_tag and digits and length - digits <= 2
    word.term = term << 1 | is_number * NUMERIC
    word.is_counter = is_number and not length == digits == 4
    return word


cdef inline bint are_episodes(const Document* a, const Document* b) noexcept nogil:
    return a.series and a.series == b.series and (a.season != b.season or a.episode != b.episode)


cdef inline float raised(float cosine, float steps) noexcept nogil:
    """The power triples a small cosine at one step. Large ones it leaves for the factor to put in order."""
    return (1 - powf(1 - cosine, 1 + 2 / steps)) * (0.8 + 0.2 / steps)


cdef inline float in_series(float cosine, const Document* source, const Document* target) noexcept nogil:
    """Raise the next episode, lower those further on, and earlier ones most. Unlike texts stay unlike."""
    cdef float seasons = target.season - source.season, steps = target.episode - source.episode
    if seasons < 0 or not seasons and steps < 0:
        return 0.75 * cosine
    if seasons:  # a season's opener comes soonest, and "Part 2 of 3" soon after "Part 1 of 3"
        steps = 2 * seasons + (target.episode / 2.0 if steps or target.episode == 1 else 2)
    return raised(cosine, steps)


cdef inline float in_id_order(float cosine, const Document* source, const Document* target) noexcept nogil:
    """Parts of a course or a story seldom have numbered titles, but tend to get consecutive ids."""
    return raised(cosine, 1) if target.serial == source.serial + 1 else cosine
