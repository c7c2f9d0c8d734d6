"""The rankers learn from queued plays, which the graph has not counted yet: as if they were to come."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from walker_ext.graph.popularity cimport credibility
from walker_ext.ranking.candidates cimport clear, gather
from walker_ext.ranking.extraction cimport padded, quick_log
from walker_ext.ranking.features cimport compress, extract_features
from walker_ext.ranking.network cimport Network, backward, forward, initialize, row_length, softmax
from walker_ext.ranking.queries cimport network_of, query_after
from walker_ext.ranking.workspace cimport *
from walker_ext.state.heap cimport resize
from walker_ext.state.tables cimport *
from walker_ext.viewers.feedback cimport attention_at
from walker_ext.viewers.history cimport milliseconds


cdef enum:
    LISTS_AFTER = 500  # events; a smaller publisher has too little to teach a ranker, and saves its memory
    HISTORIES_AFTER = 1000

cdef float SHOWN_ODDS = 3  # the log odds that a list's first place adds, until more is learned
cdef float PLACE_RATE = 0.02
cdef float LEAST_AFTER_A_PAUSE = 0.3  # the weight of a visit's first play, which shows a viewer's taste


cdef inline float weight_of(const State* s, const Query* query, const Workspace* w,
                            const Play* play) noexcept nogil:
    """A play after a long pause says less about what is up next. A repeat has no link, nor strength."""
    cdef float weight = play.strength[0] * play.strength[0] or 1
    if query.personal:
        weight = max(weight, LEAST_AFTER_A_PAUSE)
    elif play.place:
        weight *= attention_at(3) / attention_at(play.place)  # a list's lower places are seen less
    return weight * play.example * credibility(s, &w.totals, s.videos + play.video, FAST)


cdef inline void add_place_biases(const Publisher* publisher, Workspace* w) noexcept nogil:
    """What was on the screen, and where, explains part of a choice. Lists are ranked without that part."""
    cdef int32_t c
    for c in range(w.n):
        if w.shown_at[c]:
            w.scores[c] += (SHOWN_ODDS + quick_log(attention_at(w.shown_at[c]))
                            + publisher.place_biases[w.shown_at[c] - 1])


cdef inline void train_step(const State* s, const Query* query, Workspace* w,
                            const Play* play) noexcept nogil:
    """One listwise softmax step towards a viewer's play, or towards all queued plays from the same source."""
    cdef Network network = network_of(s, query.publisher, query.personal)
    cdef Publisher* publisher = s.publishers + play.publisher
    cdef float errors[MAX_CANDIDATES]
    cdef float weight, weights = 0
    cdef int32_t c
    gather(s, query, w)
    memset(errors, 0, 4 * padded(w))
    while True:
        c = place_of(w, play.video)
        if c >= 0:
            weight = weight_of(s, query, w, play)
            errors[c] -= weight
            weights += weight
        if query.personal or not play.previous_example:
            break
        play = s.plays + play.previous_example - 1
    if weights:
        extract_features(s, query, w)
        compress(w, network.features)
        forward(network, w)
        if query.personal:
            add_place_biases(publisher, w)
        softmax(w.scores, w.n)
        weight = 1 / sqrtf(max(weights, 1))  # a crowd from one source is not so many examples
        for c in range(w.n):
            errors[c] = weight * (errors[c] + weights * w.scores[c])
        for c in range(w.n if query.personal else 0):
            if w.shown_at[c]:
                publisher.place_biases[w.shown_at[c] - 1] -= PLACE_RATE * errors[c]
        backward(network, w, errors)
    clear(w)


cdef inline bint is_example(const State* s, const Play* play) noexcept nogil:
    """Not in a backlog that rivals all that the graph knows, which would teach a ranker to distrust it."""
    cdef const Publisher* publisher = s.publishers + play.publisher
    return (play.example > 0 and play.depth and publisher.scoring == BY_RANKER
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
                play.previous_example = s.videos[play.before[0]].last_example
                s.videos[play.before[0]].last_example = i + 1
                sources += not play.previous_example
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
            if s.videos[play.before[0]].last_example == i + 1:
                s.videos[play.before[0]].last_example = 0
                credit += list_share
                if credit >= 1:
                    credit -= 1
                    examples[n], n = 2 * i, n + 1
            if publisher.rows[<int>HISTORY_NETWORK].length:
                publisher.example_credit += history_share
            if publisher.example_credit >= 1:
                publisher.example_credit -= 1
                examples[n], n = 2 * i + 1, n + 1
    return n


cdef inline Query query_before(const State* s, Play* play) noexcept nogil:
    """What could have been asked for the viewer just before the play."""
    cdef Query query = query_after(s, play.before[0])
    query.personal, query.is_for_video, query.facets = True, False, play.facets
    query.depth, query.history, query.times = play.depth, play.before, play.times
    query.pause = 1 - (play.strength[0] or 1)
    if s.viewers[play.viewer].id.publisher == play.publisher:  # they may have been evicted since
        query.viewer, query.until = s.viewers + play.viewer, milliseconds(play.time)
    return query


def learn(Tables tables, uint8_t[::1] memory, const int32_t[::1] examples):
    """Threads may do so at once. One then at times overwrites another's step (Hogwild; Recht et al. 2011)."""
    cdef const State* s = &tables.state
    cdef Play* play
    cdef Query query
    cdef Py_ssize_t i
    with nogil:
        for i in range(examples.shape[0]):
            play = s.plays + examples[i] // 2
            query = query_before(s, play) if examples[i] % 2 else query_after(s, play.before[0])
            train_step(s, &query, <Workspace*>&memory[0], play)
