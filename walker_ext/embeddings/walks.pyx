"""Weighted random walks, with node2vec's bias (Grover and Leskovec 2016), in memory linear in the graph.

A step is one draw from the row's alias table. The bias is applied by rejection, as in KnightKing (Yang et
al. 2019). Walkers advance in batches, each phase for all of them at once, so that their cache misses overlap.
Most proposals are far from the node before, and a Bloom filter of the links says so without a search.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from walker_ext.simd cimport below, bits_float, draw, float_bits, prefetch, scramble

ROW = np.dtype([("start", "u4"), ("degree", "u4")])
CHOICE = np.dtype([("target", "i4"), ("alias", "i4"), ("threshold", "u2"), ("share", "u2")])
OPEN_FILTER = np.array([2**64 - 1], np.uint64)  # lets every link through, so it fits a graph that changes

cdef enum:
    BATCH = 256  # so many that the few who search hubs' rows still overlap their misses
    THIN_BATCH = 192  # biased walks end at different times; a batch of this few takes in new walkers
    LINKS_PER_WORD = 6  # of the Bloom filter, which then lets through one absent link in 50
    PATIENCE = 6  # rejections that a walker always bears, however short its row
    CELL = 65536  # the range of Choice.threshold
    SHARE_FLOOR = 96 << 23  # the bits of 2**-31, the least Choice.share
    SHARE_SHIFT = 12  # mantissa bits that a Choice.share lacks


cdef struct Graph:
    const Row* rows
    const Choice* choices
    const uint64_t* bloom
    uint32_t words  # of the Bloom filter


cdef struct Mark:  # the bits that a link sets in the Bloom filter
    uint32_t word
    uint64_t bits


cdef struct Bias:  # node2vec's factors, scaled so that the larger of `near` and `far` is 1
    float back  # to the node that the walker came from
    float near  # to a node that that one links to
    float far  # to any other


cdef struct Walker:
    uint64_t random
    int32_t* last  # the newest place of its path
    int32_t* end  # the final place
    Row here, behind
    Row sought  # the part of a row that may link to the proposal
    Mark mark  # of that link
    const Choice* cell
    uint16_t coin  # decides between the cell's target and its alias
    int32_t proposal
    uint32_t tries
    float excess  # how far the way back sticks out above a bias of 1, times a bound on its share
    float earlier_excess  # at the node before; it holds again after two steps back
    int returns  # steps back, one after another


cdef void fill_choices(
    Choice* out, const int32_t* targets, const float* weights, int32_t n, int32_t* scratch
) noexcept nogil:
    """Write a row's alias table (Vose 1991) in O(n). Targets ascend, weights are positive; 2n of scratch."""
    cdef int32_t* light = scratch
    cdef int32_t* heavy = scratch + n
    cdef int32_t i, lights = 0, heavies = 0, donor, cell
    cdef double whole = 0, scale, mass, spare
    for i in range(n):
        whole += weights[i]
    scale = n / whole
    for i in range(n):
        out[i] = Choice(targets[i], targets[i], 0, pack_share(weights[i] / whole))
        light[lights] = heavy[heavies] = i
        lights += weights[i] * scale < 1
        heavies = i + 1 - lights
    if not heavies:  # equal weights, rounded down
        return
    donor = 0
    spare = weights[heavy[0]] * scale
    while True:
        if spare < 1 and donor + 1 < heavies:  # the donor gave so much that its own cell is short
            cell, mass = heavy[donor], spare
            donor += 1
            spare = weights[heavy[donor]] * scale
        elif lights:
            lights -= 1
            cell, mass = light[lights], weights[light[lights]] * scale
        else:
            return
        out[cell].alias = targets[heavy[donor]]
        out[cell].threshold = <uint16_t>min(max(mass * CELL + 0.5, 0), CELL - 1)
        spare -= 1 - mass


cdef inline uint16_t pack_share(float share) noexcept nogil:
    return max(float_bits(share) - SHARE_FLOOR + (1 << SHARE_SHIFT - 1), 0) >> SHARE_SHIFT


cdef inline float share_of(const Choice* link) noexcept nogil:
    return bits_float((<int32_t>link.share << SHARE_SHIFT) + SHARE_FLOOR)


def build_choices(const int64_t[::1] offsets, const int32_t[::1] targets, const float[::1] weights):
    """The rows and choices of a CSR matrix with sorted indices and positive weights. O(links)."""
    degrees = np.diff(offsets)
    rows, choices = np.empty(len(degrees), ROW), np.empty(len(targets), CHOICE)
    rows["start"], rows["degree"] = offsets[: len(degrees)], degrees
    cdef Choice[::1] out = choices
    cdef int32_t[::1] scratch = np.empty(2 * degrees.max(initial=0), np.int32)
    cdef Py_ssize_t node, first, degree
    with nogil:
        for node in range(offsets.shape[0] - 1):
            first, degree = offsets[node], offsets[node + 1] - offsets[node]
            if degree:
                fill_choices(&out[first], &targets[first], &weights[first], degree, &scratch[0])
    return rows, choices


def build_bloom_filter(const Row[::1] rows, const Choice[::1] choices):
    """A Bloom filter of the links. It speeds up walks whose q is not 1, and changes none. O(links)."""
    bloom = np.zeros(choices.shape[0] // LINKS_PER_WORD + 1, np.uint64)
    cdef uint64_t[::1] words = bloom
    cdef Mark mark
    cdef Py_ssize_t node, link
    with nogil:
        for node in range(rows.shape[0]):
            for link in range(rows[node].start, rows[node].start + rows[node].degree):
                mark = mark_of(rows[node], choices[link].target, words.shape[0])
                words[mark.word] |= mark.bits
    return bloom


cdef inline Mark mark_of(Row links, int32_t target, uint32_t words) noexcept nogil:
    cdef uint64_t hashed = scramble(<uint64_t>links.start << 32 | target), one = 1
    cdef uint64_t bits = one << (hashed & 63) | one << (hashed >> 6 & 63) | one << (hashed >> 12 & 63)
    return Mark(below(hashed >> 32, words), bits)


cdef inline bint passes(Graph graph, Mark mark) noexcept nogil:
    return graph.bloom[mark.word] & mark.bits == mark.bits


def walk(
    const Row[::1] rows,
    const Choice[::1] choices,
    const int32_t[::1] starts,
    const uint64_t[::1] seeds,
    int32_t[:, ::1] out,
    double p=1,
    double q=1,
    const uint64_t[::1] bloom=OPEN_FILTER,
):
    """Write into out[i] a walk from starts[i] that depends on seeds[i] alone, with -1 after a dead end.

    A step expects at most min(max(q, 1/q), degree) binary searches, or none where q is 1. A small p adds one.
    The graph's own `bloom` spares most of the former.
    """
    cdef Py_ssize_t count = starts.shape[0], length = out.shape[1], i
    if seeds.shape[0] != count or out.shape[0] != count or length < 1:
        raise ValueError("each start needs a seed and a row of `out`")
    for i in range(count):
        if not 0 <= starts[i] < rows.shape[0]:
            raise IndexError(f"no row {starts[i]}")
    cdef Graph graph = Graph(&rows[0], &choices[0], &bloom[0], bloom.shape[0])
    cdef double top = max(1, 1 / q)
    cdef Bias bias = Bias(1 / p / top, 1 / top, 1 / q / top)
    cdef bint biased = (p != 1 or q != 1) and length > 2
    cdef Walker[BATCH] walkers
    cdef int batch = 0, seasoned = 0, few
    with nogil:
        for i in range(count):
            out[i, 0] = starts[i]
            walkers[batch].random = scramble(seeds[i])
            walkers[batch].last, walkers[batch].end = &out[i, 0], &out[i, length - 1]
            batch += 1
            if batch == BATCH or i == count - 1:
                if biased:  # but for a first step, which has no way back
                    batch = seasoned + march(graph, walkers + seasoned, batch - seasoned, 1)
                    few = THIN_BATCH if i < count - 1 else 0
                    seasoned = march_with_bias(graph, bias, walkers, seasoned, batch, few)
                else:
                    march(graph, walkers, batch, length - 1)
                batch = seasoned


cdef int march(Graph graph, Walker* walkers, int count, Py_ssize_t steps) noexcept nogil:
    """Take steps by weight alone. Returns how many walkers, now the first, met no dead end."""
    cdef int i
    for _ in range(steps):
        i = 0
        while i < count:
            if arrive(graph, &walkers[i]):
                aim(graph, &walkers[i])
                i += 1
            else:
                count -= 1
                walkers[i] = walkers[count]
        for i in range(count):
            propose(&walkers[i])
            advance(graph, &walkers[i])
    return count


cdef int march_with_bias(
    Graph graph, Bias bias, Walker* walkers, int seasoned, int count, int few
) noexcept nogil:
    """Go on until only `few` walkers, now the first, are under way. Returns their number.

    The first `seasoned` come from an earlier call. In a round, each walker proposes a step, which stands in
    proportion to its bias.
    """
    cdef Walker* moved[BATCH]
    cdef Walker* unsure[BATCH]  # whose step hangs on whether it is near or far
    cdef Walker* walker
    cdef float lower = min(bias.near, bias.far), excess = max(bias.back - 1, 0), level
    cdef int i, moves = count - seasoned, doubts, searches
    cdef bint measuring = excess > lower  # or else the whole excess costs fewer proposals than a search does
    cdef float[2] sure = [lower, bias.back]  # the level under which a step stands unseen: onward, and back
    cdef int turning, back, near  # as 0 or 1, since a branch on any of them would be a coin toss
    for i in range(moves):
        walker = moved[i] = &walkers[seasoned + i]
        walker.returns, walker.excess, walker.earlier_excess = 0, excess, excess
    while True:
        for i in range(moves):
            moved[i].behind, moved[i].tries = moved[i].here, 0
            arrive(graph, moved[i])
        if measuring:
            measure_returns(graph, moved, moves, excess)
        i = 0
        while i < count:
            if walkers[i].here.degree and walkers[i].last != walkers[i].end:
                i += 1
            else:
                count -= 1
                walkers[i] = walkers[count]
        if count <= few:
            return count
        for i in range(count):
            aim(graph, &walkers[i])
        moves = doubts = 0
        for i in range(count):
            walker = moved[moves] = unsure[doubts] = &walkers[i]
            propose(walker)
            walker.tries += 1
            if walker.tries > max(PATIENCE, walker.here.degree):  # by now, weighing every link is cheaper
                walker.proposal = weigh_links(graph, bias, walker)
                moves += 1
                continue
            level = uniform(walker) * (1 + walker.excess)
            turning = measuring & (level > 1)  # the band above 1 then belongs to the way back alone
            walker.proposal ^= (walker.proposal ^ previous(walker)) & -turning
            back = walker.proposal == previous(walker)
            moves += level < sure[back]
            doubts += (not back) & (level >= lower) & (level < 1)
        for i in range(doubts):
            unsure[i].mark = mark_of(unsure[i].behind, unsure[i].proposal, graph.words)
            prefetch(graph.bloom + unsure[i].mark.word)
        searches = 0
        for i in range(doubts):
            walker = moved[moves] = unsure[i]
            unsure[searches], walker.sought = walker, walker.behind
            near = passes(graph, walker.mark)
            searches += near
            moves += (not near) & (bias.far > bias.near)
        search_all(graph, unsure, searches)
        for i in range(searches):
            walker = moved[moves] = unsure[i]
            near = graph.choices[walker.sought.start].target == walker.proposal
            moves += near == (bias.near > bias.far)
        if measuring:
            for i in range(moves):
                moved[i].returns = (moved[i].returns + 1) * (moved[i].proposal == previous(moved[i]))
        for i in range(moves):
            advance(graph, moved[i])


cdef inline void measure_returns(Graph graph, Walker** walkers, int count, float excess) noexcept nogil:
    """Narrow each walker's excess to the share of its way back. One that swings to and fro knows it."""
    cdef Walker* unknown[BATCH]
    cdef Walker* walker
    cdef const Choice* link
    cdef int i, left = 0
    for i in range(count):
        walker = unknown[left] = walkers[i]
        walker.excess, walker.earlier_excess = walker.earlier_excess, walker.excess
        walker.sought, walker.proposal = walker.here, previous(walker)
        prefetch(graph.choices + walker.here.start + (walker.here.degree >> 1))
        left += (walker.returns < 2) & (walker.here.degree > 0)
    search_all(graph, unknown, left)
    for i in range(left):
        link = graph.choices + unknown[i].sought.start
        unknown[i].excess = excess * share_of(link) * (link.target == unknown[i].proposal)


cdef inline bint arrive(Graph graph, Walker* walker) noexcept nogil:
    """Look up the row of the walker's newest node. False at a dead end, where the path is filled with -1."""
    walker.here = graph.rows[walker.last[0]]
    if walker.here.degree:
        return True
    while walker.last != walker.end:
        walker.last += 1
        walker.last[0] = -1
    return False


cdef inline void aim(Graph graph, Walker* walker) noexcept nogil:
    """Draw a cell of the walker's row, and start to fetch it."""
    cdef uint64_t bits = draw(&walker.random)
    walker.cell = graph.choices + walker.here.start + below(bits >> 32, walker.here.degree)
    walker.coin = <uint16_t>bits
    prefetch(walker.cell)
    prefetch(&walker.cell.threshold)  # one cell in eight crosses into the next cache line


cdef inline void propose(Walker* walker) noexcept nogil:
    walker.proposal = (&walker.cell.target)[walker.coin >= walker.cell.threshold]  # or alias, with no branch


cdef inline void advance(Graph graph, Walker* walker) noexcept nogil:
    walker.last += 1
    walker.last[0] = walker.proposal
    prefetch(graph.rows + walker.proposal)


cdef inline int32_t previous(const Walker* walker) noexcept nogil:
    return (walker.last - 1)[0]


cdef inline float uniform(Walker* walker) noexcept nogil:
    return <int32_t>(draw(&walker.random) >> 40) * <float>(1.0 / (1 << 24))


cdef int32_t weigh_links(Graph graph, Bias bias, Walker* walker) noexcept nogil:
    """One draw from the biased row, by a weighted reservoir."""
    cdef const Choice* link
    cdef int32_t chosen = graph.choices[walker.here.start].target
    cdef double weight, whole = 0
    cdef uint32_t i
    for i in range(walker.here.degree):
        link = graph.choices + walker.here.start + i
        if link.target == previous(walker):
            weight = bias.back
        elif has_link(graph, walker.behind, link.target):
            weight = bias.near
        else:
            weight = bias.far
        weight *= share_of(link)
        whole += weight
        if uniform(walker) * whole < weight:
            chosen = link.target
    return chosen


cdef inline Row halve(Graph graph, Row links, int32_t target) noexcept nogil:
    """One step of a binary search, with no branch. A range of one link stays as it is."""
    cdef uint32_t half = links.degree >> 1
    cdef uint32_t beyond = graph.choices[links.start + half].target <= target
    return Row(links.start + (half & -beyond), links.degree - half)


cdef inline bint has_link(Graph graph, Row links, int32_t target) noexcept nogil:
    if not passes(graph, mark_of(links, target, graph.words)):
        return False
    while links.degree > 1:
        links = halve(graph, links, target)
    return graph.choices[links.start].target == target


cdef inline void search_all(Graph graph, Walker** walkers, int count) noexcept nogil:
    """Narrow each walker's `sought` row to one link, which is to its proposal if any is. All go in step."""
    cdef Walker* searching[BATCH]
    cdef Walker* walker
    cdef Row links
    cdef int i, left
    for i in range(count):
        searching[i] = walkers[i]
    while count:
        left = 0
        for i in range(count):
            walker = searching[left] = searching[i]
            links = walker.sought = halve(graph, walker.sought, walker.proposal)
            prefetch(graph.choices + links.start + (links.degree >> 1))
            left += links.degree > 1
        count = left
