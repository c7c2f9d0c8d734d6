"""Retrieve, extract features, score and order: for published lists, for requests, and to learn from."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from walker_ext.ranking.candidates cimport clear, gather
from walker_ext.ranking.features cimport compress, extract_features
from walker_ext.graph.links cimport prefetch_coming
from walker_ext.state.heap cimport heads, resize, slots_of
from walker_ext.ranking.network cimport Network, averaged, backward, forward, initialize, row_length, softmax
from walker_ext.graph.popularity cimport popularity
from walker_ext.selection cimport select_best
from walker_ext.simd cimport LANES, vectorized
from walker_ext.state.tables cimport *
from walker_ext.ranking.feature_table cimport *
from walker_ext.ranking.rules cimport CompiledRules
from walker_ext.ranking.workspace cimport *


cdef enum:
    LIST_UNITS = 16
    HISTORY_UNITS = 32
    LISTS_AFTER = 500  # events; a smaller publisher has too little to teach a ranker, and saves its memory
    HISTORIES_AFTER = 1000

HIDDEN_UNITS = LIST_UNITS, HISTORY_UNITS
WORKSPACE_BYTES = sizeof(Workspace)  # and two more for each slot


cdef inline Network network_of(const State* s, const Publisher* publisher, bint personal) noexcept nogil:
    """Its weights are NULL until the publisher has taught it."""
    cdef Span row = publisher.rows[<int>LIST_NETWORK + personal]
    cdef Network network
    network.weights = <float*>heads(s, row) if row.length else NULL
    network.features = FEATURES if personal else LIST_FEATURES
    network.hidden = HISTORY_UNITS if personal else LIST_UNITS
    return network


cdef inline Query query_for(const State* s, int32_t publisher) noexcept nogil:
    cdef Query query
    memset(&query, 0, sizeof(Query))
    query.publisher = s.publishers + publisher
    query.scoring, query.size = query.publisher.scoring, query.publisher.list_size
    return query


cdef inline Query query_after(const State* s, int32_t video) noexcept nogil:
    cdef Query query = query_for(s, s.videos[video].id.publisher)
    query.history[0], query.times[0], query.depth = video, 1, 1
    return query


cdef inline void give_reasons(const Query* query, Workspace* w) noexcept nogil:
    """The most direct evidence that there is, whichever way the candidate was found."""
    cdef int32_t c, slow = <int>COUNT + SLOW * CHANNELS
    for c in range(w.n):
        if w.reasons[c] in (IS_PINNED, WATCHED_AGAIN):
            continue
        if w.features[slow + FORWARD][c]:
            w.reasons[c] = WATCHED_NEXT
        elif w.features[slow + SKIP][c]:
            w.reasons[c] = WATCHED_LATER
        elif w.features[<int>MIX + SLOW][c]:
            w.reasons[c] = WATCHED_BEFORE
        elif w.features[<int>RESEMBLANCE][c]:
            w.reasons[c] = METADATA


cdef inline void score_similarity(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Symmetric: behaviour as far as the less watched of the two has any, and metadata for the rest."""
    cdef float own = s.videos[query.history[0]].tally.views[SLOW], views, trust, together, behaviour
    cdef int32_t c, channel
    for c in range(w.n):
        views, together = w.features[<int>VIEWS][c], 0
        for channel in range(CHANNELS):
            together += w.features[<int>COUNT + SLOW * CHANNELS + channel][c]
        behaviour = (max(w.features[<int>COSINE][c] / 2, 0) + min(together / sqrtf(own * views + 1), 1)) / 2
        trust = min(own, views) / (min(own, views) + 5)
        w.scores[c] = trust * behaviour + (1 - trust) * w.features[<int>RESEMBLANCE][c]
        if w.scores[c]:
            w.reasons[c] = SIMILAR if 2 * trust * behaviour > w.scores[c] else METADATA


cdef inline void score(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Scores from 0 to 1 for the gathered candidates."""
    cdef Network network = network_of(s, query.publisher, query.personal)
    cdef int32_t c
    if query.scoring == BY_TRENDING or not query.depth:
        for c in range(w.n):
            w.scores[c] = popularity(s, &w.totals, &s.videos[w.candidates[c]].tally)
        return
    if query.scoring == BY_COSINE:
        return  # retrieval has scored them
    extract_features(s, query, w)
    if query.scoring == BY_SIMILARITY:
        score_similarity(s, query, w)
        return
    if query.scoring == BY_EMBEDDINGS:
        for c in range(w.n):
            w.scores[c] = (2 * w.features[<int>HISTORY_AFFINITY if query.personal else <int>AFFINITY][c]
                           + s.biases[w.candidates[c]])
    else:
        give_reasons(query, w)
        if query.scoring == BY_RANKER and network.weights:
            compress(w, network.features)
            forward(averaged(network), w)
        else:
            memcpy(w.scores, w.features[<int>PRIOR], 4 * w.n)
    softmax(w.scores, w.n)


cdef vectorized answer(const State* s, const Query* query, Workspace* w, Pick* picks,
                       int32_t* length) noexcept nogil:
    cdef int32_t best[MAX_CANDIDATES]
    cdef int32_t i, c, fixed
    gather(s, query, w)
    score(s, query, w)
    clear(w)
    fixed = min(w.fixed, query.size)
    length[0] = fixed + select_best(w.scores + w.fixed, w.n - w.fixed, query.size - fixed, best)
    for i in range(length[0] - 1, -1, -1):
        c = i if i < fixed else w.fixed + best[i - fixed]
        picks[i] = Pick(w.candidates[c], min(w.scores[c], 1), w.reasons[c])
        if w.reasons[c] == IS_PINNED:
            picks[i].score = 1
        if i + 1 < length[0]:  # scores never rise along a list, though pins and rounding help to order it
            picks[i].score = max(picks[i].score, picks[i + 1].score)


def rank_lists(Tables tables, uint8_t[::1] memory, Kind kind, const int32_t[::1] sources, Pick[:, ::1] picks,
               int32_t[::1] lengths):
    """The lists of those videos, or the trending lists of those publishers. Changes nothing."""
    cdef const State* s = &tables.state
    cdef Query query
    cdef Py_ssize_t i
    with nogil:
        for i in range(sources.shape[0]):
            if kind == TRENDING_LIST:
                query = query_for(s, sources[i])
            else:
                prefetch_coming(s, &sources[i], sources.shape[0] - i)
                query = query_after(s, sources[i])
            if kind == SIMILAR_LIST:
                query.scoring = BY_SIMILARITY
            lengths[i] = 0
            if kind == TRENDING_LIST or not s.videos[sources[i]].id.flags & UNAVAILABLE:
                answer(s, &query, <Workspace*>&memory[0], &picks[i, 0], &lengths[i])


def keep_changed(Tables tables, Kind kind, const int32_t[::1] sources, const Pick[:, ::1] picks,
                 const int32_t[::1] lengths, uint8_t[::1] changed):
    """Note the lists as published, and mark those whose ids or order differ from the last time."""
    cdef State* s = &tables.state
    cdef Span* shown
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(sources.shape[0]):
            if kind == TRENDING_LIST:
                shown = &s.publishers[sources[i]].rows[<int>SHOWN_TRENDING]
                changed[i] = s.publishers[sources[i]].flags & FORCED
                s.publishers[sources[i]].flags &= ~FORCED
            else:
                shown = &s.videos[sources[i]].rows[<int>SHOWN + <int>kind]
                changed[i] = s.videos[sources[i]].id.flags & FORCED
            changed[i] = changed[i] or shown.length != <uint32_t>lengths[i]
            resize(s, shown, lengths[i], 4, 0)
            for j in range(lengths[i]):
                changed[i] |= slots_of(s, shown[0])[j] != picks[i, j].video
                slots_of(s, shown[0])[j] = picks[i, j].video


def last_features(uint8_t[::1] memory):
    """By candidate, the features behind the last list ranked in a workspace, as the scorer saw them."""
    cdef Workspace* w = <Workspace*>&memory[0]
    return {w.candidates[c]: [w.features[f][c] for f in range(<int>LIST_FEATURES)] for c in range(w.n)}


def rank_request(Tables tables, uint8_t[::1] memory, request, CompiledRules rules, Pick[::1] picks):
    """Fill `picks`, and return how many there are. `request` is a `SlotRequest`.

    This keeps the GIL: getting it back from a busy thread would take far longer than the work.
    """
    cdef const State* s = &tables.state
    cdef Query query = query_for(s, request.publisher)
    cdef const int32_t[::1] watched = request.watched
    cdef int32_t length
    cdef Py_ssize_t i
    for i in range(watched.shape[0] - 1, -1, -1):
        if query.depth and watched[i] == query.history[query.depth - 1]:
            query.times[query.depth - 1] = min(query.times[query.depth - 1] + 1, MAX_TIMES)
        elif watched[i] >= 0 and query.depth < HISTORY:
            query.history[query.depth], query.times[query.depth] = watched[i], 1
            query.depth += 1
    if request.exclude_watched and watched.shape[0]:
        query.excluded, query.exclusions = &watched[0], watched.shape[0]
    query.personal, query.size = request.personal and query.depth, picks.shape[0]
    if request.scoring is not None and (query.scoring != BY_COSINE or request.scoring == BY_TRENDING):
        query.scoring = request.scoring
    query.rules, query.facets = &rules.filter, rules.filter.facets
    answer(s, &query, <Workspace*>&memory[0], &picks[0], &length)
    return length


cdef inline void train_step(const State* s, const Query* query, Workspace* w, const Play* play) noexcept nogil:
    """One listwise softmax step towards a viewer's play, or towards all queued plays from the same source."""
    cdef Network network = network_of(s, query.publisher, query.personal)
    cdef float errors[MAX_CANDIDATES]
    cdef float weight, weights = 0
    cdef int32_t c
    gather(s, query, w)
    memset(errors, 0, 4 * ((w.n + LANES - 1) & -LANES))
    while play:
        c = place_of(w, play.video)
        if c >= 0:
            # A play after a long pause says less about what is up next. A repeat has no link, nor strength.
            weight = play.lesson * (play.strength[0] * play.strength[0] or 1)
            errors[c] -= weight
            weights += weight
        play = s.plays + play.previous_lesson - 1 if play.previous_lesson and not query.personal else NULL
    if weights:
        extract_features(s, query, w)
        compress(w, network.features)
        forward(network, w)
        softmax(w.scores, w.n)
        weight = 1 / sqrtf(max(weights, 1))  # a crowd from one source is not so many examples
        for c in range(w.n):
            errors[c] = weight * (errors[c] + weights * w.scores[c])
        backward(network, w, errors)
    clear(w)


cdef inline bint is_example(const State* s, const Play* play) noexcept nogil:
    """Not in a backlog that rivals all that the graph knows, which would teach a ranker to distrust it."""
    cdef const Publisher* publisher = s.publishers + play.publisher
    return (play.lesson > 0 and play.depth and publisher.scoring == BY_RANKER
            and publisher.events >= LISTS_AFTER
            and publisher.events - publisher.events_counted <= publisher.events_counted // 2)


cdef inline void give_rankers(State* s, Publisher* publisher, bint histories) noexcept nogil:
    cdef Network network
    cdef int32_t personal
    for personal in range(1 + (histories and publisher.events >= HISTORIES_AFTER)):
        network = network_of(s, publisher, personal)
        if not network.weights:
            resize(s, publisher.rows + <int>LIST_NETWORK + personal, row_length(network), 4, 0)
            initialize(network_of(s, publisher, personal))


def prepare_examples(Tables tables, bint histories):
    """Chain the queued plays by source, and give publishers the rankers they lack. Returns the sources."""
    cdef State* s = &tables.state
    cdef Play* play
    cdef int32_t i, sources = 0
    with nogil:
        for i in range(s.header.plays):
            play = s.plays + i
            if not is_example(s, play):
                continue
            give_rankers(s, s.publishers + play.publisher, histories)
            if play.weight > 0 and play.strength[0]:
                play.previous_lesson = s.videos[play.before[0]].lesson
                s.videos[play.before[0]].lesson = i + 1
                sources += not play.previous_lesson
    return sources


def choose_examples(Tables tables, float list_share, float history_share, int32_t[::1] examples):
    """Write twice each chosen play's position, plus one if it is for the history ranker. Returns how many.

    The shares are the parts of the sources and of the plays that there is time for.
    """
    cdef State* s = &tables.state
    cdef const Play* play
    cdef Publisher* publisher
    cdef float credit = 0
    cdef int32_t i, n = 0
    with nogil:
        for i in range(s.header.plays):
            play = s.plays + i
            if not is_example(s, play):
                continue
            publisher = s.publishers + play.publisher
            if s.videos[play.before[0]].lesson == i + 1:
                s.videos[play.before[0]].lesson = 0
                credit += list_share
                if credit >= 1:
                    credit -= 1
                    examples[n], n = 2 * i, n + 1
            if publisher.rows[<int>HISTORY_NETWORK].length:
                publisher.lessons += history_share
            if publisher.lessons >= 1:
                publisher.lessons -= 1
                examples[n], n = 2 * i + 1, n + 1
    return n


def learn(Tables tables, uint8_t[::1] memory, const int32_t[::1] examples):
    """Train the rankers on queued plays, which the graph has not counted yet: as if they were to come.

    Threads may do so at once. One then at times overwrites another's step (Hogwild; Recht et al. 2011).
    """
    cdef const State* s = &tables.state
    cdef Play* play
    cdef Query query
    cdef Py_ssize_t i
    with nogil:
        for i in range(examples.shape[0]):
            play = s.plays + examples[i] // 2
            query = query_after(s, play.before[0])
            if examples[i] % 2:
                query.personal, query.depth, query.facets = True, play.depth, play.facets
                query.history, query.times = play.before, play.times
            train_step(s, &query, <Workspace*>&memory[0], play)
