"""From scored candidates to a list: pins, due episodes, a mix of series and of tastes, and trials."""

from libc.math cimport floor, logf
from libc.stdint cimport uint32_t
from libc.string cimport memmove

from walker_ext.graph.popularity cimport Totals, credibility
from walker_ext.ranking.candidates cimport admits
from walker_ext.ranking.profile cimport tag_count, tag_of, taste_for
from walker_ext.ranking.rules cimport boost_of
from walker_ext.ranking.workspace cimport *
from walker_ext.selection cimport select_best
from walker_ext.simd cimport scramble
from walker_ext.state.heap cimport links_of, slots_of
from walker_ext.state.tables cimport *


cdef enum:
    TOP_PLACES = 3  # no trial takes one of them, and what a viewer has to go on with does
    MOST_LIFTED = 2
    PER_SERIES = 3  # episodes in a list, while there is anything else to show
    FEWEST_DEPARTURES = 10  # for it to be clear that an episode's viewers go elsewhere
    TRIALS_SAMPLED = 64
    FEWEST_EVENTS = 100  # with fewer, all of a publisher's videos are as good as new
    RELATED_ODDS = 16  # a new video that shares a tag with the list is so much likelier to be tried in it

cdef float LEAST_SCORE = 1e-12  # so that a boost also orders the videos that nobody has watched
# What is left of the score of:
cdef float ONE_AHEAD = 0.25  # the episode after the one that is due
cdef float FURTHER_ON = 1e-3  # another episode of that series
cdef float OUT_OF_TURN = 1e-6  # a later episode of a series that is not begun, or is paused or disliked
cdef float BOUNCED_FROM = 0.05  # a video that was left at once, where no ranker has judged it

# A taste has a claim to places in a list:
cdef float FAVOURITE_SHARE = 0.25  # a tag, with this share of a viewer's watching
cdef float LASTING_SHARE = 0.15  # with no tags, the videos that this share of their older plays leads to


cdef inline int32_t successor_of(const State* s, const Totals* totals, const Video* source,
                                 int32_t following) noexcept nogil:
    """The next episode, unless under a third went on to it, and lately another video got twice as many."""
    cdef const Link* links = links_of(s, source)
    cdef const int32_t* targets = slots_of(s, source.rows[<int>LINKS])
    cdef float own = 0, most = 0, count
    cdef int32_t i, rival = following
    if source.departures < FEWEST_DEPARTURES or 3 * source.departures_to_next >= source.departures:
        return following
    for i in range(<int32_t>source.rows[<int>LINKS].length):
        count = links[i].count[DAILY][FORWARD]
        if targets[i] == following:
            own = count
        elif count > most:
            count *= credibility(s, totals, s.videos + targets[i], DAILY)
            if count > most:
                rival, most = targets[i], count
    return rival if most > 2 * own and 2 * most > FEWEST_DEPARTURES else following


cdef inline int32_t leading_candidate(const State* s, const Query* query, const Workspace* w) noexcept nogil:
    """The episode that was just paused, or what follows the newest video in its series. Negative if none."""
    cdef const Video* source = s.videos + query.history[0]
    cdef const Continuation* latest = &w.profile.continuations[0]
    cdef bint is_pressing = w.has_profile and w.profile.continuation_count and latest.is_pressing
    if not query.depth or not source.series:
        return -1
    if is_pressing and latest.video == query.history[0]:
        return place_of(w, latest.video)
    if not source.rows[<int>NEXT_EPISODE].length or query.pause > 0.5:
        return -1
    cdef int32_t following = slots_of(s, source.rows[<int>NEXT_EPISODE])[0]
    if query.personal and not (is_pressing and latest.video == following):
        return -1
    cdef int32_t successor = successor_of(s, &w.totals, source, following)
    return place_of(w, successor) if successor == following or not query.personal else -1


cdef inline float turn_of(const State* s, const Profile* profile, int32_t slot) noexcept nogil:
    cdef float part = OUT_OF_TURN
    cdef const Continuation* due
    cdef int32_t i, previous = slots_of(s, s.videos[slot].rows[<int>PREVIOUS_EPISODE])[0]
    for i in range(profile.continuation_count):
        due = profile.continuations + i
        if due.video == slot:
            return 1
        if due.reason == IS_NEXT_EPISODE and s.videos[due.video].series == s.videos[slot].series:
            part = max(part, ONE_AHEAD if due.video == previous else FURTHER_ON)
    return part


cdef inline void demote(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """What it is not the viewer's turn for. The scores keep their sum."""
    cdef float before = 0, after = 0
    cdef int32_t c
    for c in range(w.fixed, w.n):
        before += w.scores[c]
        if s.videos[w.candidates[c]].rows[<int>PREVIOUS_EPISODE].length and w.reasons[c] != WATCHED_AGAIN:
            w.scores[c] *= turn_of(s, &w.profile, w.candidates[c])
        if not query.depth and past_of(w, w.candidates[c]) & WAS_BOUNCED:
            w.scores[c] *= BOUNCED_FROM
        after += w.scores[c]
    for c in range(w.fixed, w.n if after and query.depth else 0):
        w.scores[c] *= before / after


cdef inline void apply_boosts(const Query* query, Workspace* w) noexcept nogil:
    cdef int32_t c
    for c in range(w.fixed, w.n):
        if w.scores[c] >= 0:
            w.scores[c] = max(w.scores[c], LEAST_SCORE) * boost_of(query.rules, w.candidates[c])


cdef inline int32_t index_of(const int32_t* order, int32_t count, int32_t c) noexcept nogil:
    cdef int32_t i = 0
    while i < count and order[i] != c:
        i += 1
    return i


cdef inline void move(int32_t* order, int32_t source, int32_t target) noexcept nogil:
    cdef int32_t moved = order[source]
    if source > target:
        memmove(order + target + 1, order + target, 4 * (source - target))
    else:
        memmove(order + source, order + source + 1, 4 * (target - source))
    order[target] = moved


cdef inline void lift_continuations(const Workspace* w, int32_t* order, int32_t first,
                                    int32_t count) noexcept nogil:
    """Bring the viewer's most recent ones into the top places, after the `first` that are settled."""
    cdef int32_t lifted[MOST_LIFTED]
    cdef int32_t i, at, found = 0
    for i in range(w.profile.continuation_count):
        at = place_of(w, w.profile.continuations[i].video)
        if w.profile.continuations[i].is_pressing and at >= 0 and found < MOST_LIFTED:
            lifted[found] = at
            found += 1
    for _ in range(found):  # the second round mends what the first pushed down
        for i in range(found):
            at = index_of(order, count, lifted[i])
            if max(TOP_PLACES - 1, first) < at < count:
                move(order, at, max(TOP_PLACES - found + i, first))


cdef inline void mix_series(const State* s, const Workspace* w, int32_t* order, int32_t first, int32_t count,
                            int32_t size) noexcept nogil:
    """Move the episodes beyond a series' share to the end."""
    cdef uint32_t series
    cdef int32_t at = first, i, earlier, left = count
    while at < min(size, left):
        series, earlier = s.videos[w.candidates[order[at]]].series, 0
        for i in range(at if series else 0):
            earlier += s.videos[w.candidates[order[i]]].series == series
        if earlier < PER_SERIES:
            at += 1
        else:
            move(order, at, count - 1)
            left -= 1


cdef inline bint suits(const State* s, const Workspace* w, int32_t c, uint32_t tag, float bar) noexcept nogil:
    """Whether a candidate has that tag or, with no tag, that much linking from the viewer's older videos."""
    cdef const Video* video = s.videos + w.candidates[c]
    cdef int32_t i
    if video.rows[<int>PREVIOUS_EPISODE].length or past_of(w, w.candidates[c]):
        return False
    for i in range(tag_count(video)):
        if tag_of(s, video, i) == tag:
            return True
    return not tag and w.lasting[w.marks[w.candidates[c]]] > bar


cdef inline void reserve_places(const State* s, const Workspace* w, int32_t* order, int32_t first,
                                int32_t count, int32_t size, uint32_t tag, float bar,
                                float share) noexcept nogil:
    """Give a taste half its share of every start of the list, below the first places."""
    cdef int32_t at, held = 0, found = 0
    for at in range(min(size, count)):
        if suits(s, w, order[at], tag, bar):
            held += 1
        elif at >= max(first, TOP_PLACES) and held + 1 <= (at + 1) * share / 2:
            found = max(found, at)
            while found < count and not suits(s, w, order[found], tag, bar):
                found += 1
            if found == count:
                return
            move(order, found, at)
            held += 1


cdef inline void mix_tastes(const State* s, const Query* query, const Workspace* w, int32_t* order,
                            int32_t first, int32_t count) noexcept nogil:
    """The likeliest next plays all follow the last ones. So calibrate (Steck 2018), by tags or by links."""
    cdef const Profile* profile = &w.profile
    cdef float links = 0, tags_per_video = 0, share
    cdef int32_t i
    for i in range(query.depth):
        tags_per_video += tag_count(s.videos + query.history[i]) / <float>query.depth
    for i in range(CELLS if profile.tag_watched else 0):
        share = min(profile.tags[i].watched * max(tags_per_video, 1) / profile.tag_watched, 1)
        if share > FAVOURITE_SHARE:
            reserve_places(s, w, order, first, count, query.size, profile.tags[i].tag, 0, share)
    for i in range(0 if profile.tag_watched else w.n_seen):
        links += w.lasting[i]
    if links:
        reserve_places(s, w, order, first, count, query.size, 0, LASTING_SHARE * links / STRONGEST, 0.5)


cdef inline bint is_related(const State* s, const Query* query, const Workspace* w,
                            const Video* video) noexcept nogil:
    """Whether it has a tag of the list's video, or one that makes up a fifth of what the viewer watches."""
    cdef const Video* source = s.videos + query.history[0]
    cdef float watched
    cdef int32_t i, j
    for i in range(tag_count(video)):
        if query.personal:
            watched = taste_for(&w.profile, tag_of(s, video, i)).watched
            if 5 * watched * tag_count(video) > w.profile.tag_watched:
                return True
            continue
        for j in range(tag_count(source) if query.depth else 0):
            if tag_of(s, video, i) == tag_of(s, source, j):
                return True
    return False


cdef inline int32_t pick_trial(const State* s, const Query* query, const Workspace* w, const Pick* picks,
                               int32_t length) noexcept nogil:
    """By weighted rendezvous hashing, so that lists share the trials evenly and each keeps its own. Or -1."""
    cdef Span trials = query.publisher.rows[<int>TRIALS]
    cdef const Video* video
    cdef float draw, least = 0
    cdef int32_t i, at, slot, chosen = -1
    for i in range(<int32_t>min(trials.length, TRIALS_SAMPLED)):
        slot, at = slots_of(s, trials)[(query.seed + i) % trials.length], 0
        video = s.videos + slot
        while at < length and picks[at].video != slot:
            at += 1
        if (at < length or place_of(w, slot) == BARRED or past_of(w, slot) or not admits(s, query, video)
                or video.rows[<int>PREVIOUS_EPISODE].length):
            continue
        draw = -logf(((scramble(query.seed ^ video.id.key) >> 40) + <float>0.5) / (1 << 24))
        draw /= RELATED_ODDS if is_related(s, query, w, video) else 1
        if chosen < 0 or draw < least:
            chosen, least = slot, draw
    return chosen


cdef inline void add_trials(const State* s, const Query* query, const Workspace* w, Pick* picks,
                            int32_t first, int32_t length) noexcept nogil:
    """They come at even steps, from a start that differs between lists. Each pushes the last video out."""
    cdef double share = query.publisher.trial_share
    cdef double phase = (scramble(query.seed) >> 11) / <double>(1ULL << 53)
    cdef int32_t at, slot
    for at in range(max(first, TOP_PLACES), length):
        if floor((at + 1) * share + phase) > floor(at * share + phase):
            slot = pick_trial(s, query, w, picks, length)
            if slot >= 0:
                memmove(picks + at + 1, picks + at, (length - at - 1) * sizeof(Pick))
                picks[at] = Pick(slot, 0, IS_NEW)


cdef vectorized assemble(const State* s, const Query* query, Workspace* w, Pick* picks,
                         int32_t* length) noexcept nogil:
    cdef bint is_up_next = (query.scoring in (BY_RANKER, BY_COUNTS) and (query.depth or query.viewer != NULL)
                            and not query.publisher.flags & FROZEN)
    cdef bint has_episodes = w.has_profile and w.profile.continuation_count
    cdef bint is_given = query.rules != NULL and query.rules.candidate_count >= 0
    cdef bint has_tastes = is_up_next and query.personal and w.profile.plays > HISTORY and not is_given
    cdef int32_t order[MAX_CANDIDATES]
    cdef int32_t i, c, count, first = w.fixed
    for c in range(w.n if is_up_next or query.viewer else 0):
        has_episodes |= s.videos[w.candidates[c]].series != 0
    if (has_episodes and w.has_profile or query.viewer != NULL) and not (
            query.rules != NULL and query.rules.keeps_order):
        demote(s, query, w)
    for c in range(w.n):
        w.scores[c] = min(w.scores[c], 1)
    if query.rules != NULL and query.rules.boosts:
        apply_boosts(query, w)
    for c in range(w.fixed):
        order[c] = c
    count = w.n if has_episodes or has_tastes else query.size
    count = first + select_best(w.scores + first, w.n - first, count - first, order + first)
    for i in range(first, count):
        order[i] += first
    if has_tastes:
        mix_tastes(s, query, w, order, first, count)
    if has_episodes and is_up_next:
        c = leading_candidate(s, query, w)
        if c >= first:
            move(order, index_of(order, count, c), first)
            first += 1
        if w.has_profile:
            lift_continuations(w, order, first, count)
        mix_series(s, w, order, first, count, query.size)

    length[0] = min(count, query.size)
    for i in range(length[0]):
        c = order[i]
        picks[i] = Pick(w.candidates[c], w.scores[c] if w.reasons[c] != IS_PINNED else 1, w.reasons[c])
    if is_up_next and not is_given and query.depth and query.publisher.events >= FEWEST_EVENTS:
        add_trials(s, query, w, picks, first, length[0] if query.publisher.rows[<int>TRIALS].length else 0)
    for i in range(length[0] - 2, -1, -1):  # scores never rise along a list, though rules help to order it
        picks[i].score = max(picks[i].score, picks[i + 1].score)
