"""Weighted random walks, with node2vec's bias (Grover and Leskovec 2016), in memory linear in the graph.

A step is one draw from the row's alias table. The bias is applied by rejection, as in KnightKing (Yang et
al. 2019). Walkers advance in troops, each phase for all of them at once, so that their cache misses overlap.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from walker_ext.simd cimport below, bits_float, draw, float_bits, prefetch, scramble

ROW = np.dtype([("start", "u4"), ("degree", "u4")])
CHOICE = np.dtype([("target", "i4"), ("alias", "i4"), ("threshold", "u2"), ("share", "u2")])

cdef enum:
    TROOP = 64  # more misses than a core can have in flight
    CELL = 65536  # the range of Choice.threshold
    SHARE_FLOOR = 96 << 23  # the bits of 2**-31, the least Choice.share
    SHARE_SHIFT = 12  # mantissa bits that a Choice.share lacks


cdef struct Graph:
    const Row* rows
    const Choice* choices


cdef struct Bias:  # node2vec's factors, scaled so that the larger of `near` and `far` is 1
    float back  # to the node that the walker came from
    float near  # to a node that that one links to
    float far  # to any other


cdef struct Walker:
    uint64_t random
    int32_t* path
    Row here, behind
    int32_t previous, proposal
    const Choice* cell
    uint32_t coin  # decides between the cell's target and its alias
    uint32_t tries
    float level  # the proposal stands if its bias is above this
    float excess  # how much of the way back sticks out above 1, in parts of the row's weight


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
    cdef Py_ssize_t node, first
    with nogil:
        for node in range(offsets.shape[0] - 1):
            first = offsets[node]
            fill_choices(&out[first], &targets[first], &weights[first], offsets[node + 1] - first, &scratch[0])
    return rows, choices


def walk(
    const Row[::1] rows,
    const Choice[::1] choices,
    const int32_t[::1] starts,
    const uint64_t[::1] seeds,
    int32_t[:, ::1] out,
    double p=1,
    double q=1,
):
    """Write into out[i] a walk from starts[i] that depends on seeds[i] alone, with -1 after a dead end.

    A step costs O(1) where q is 1. Otherwise it expects at most min(max(q, 1/q), degree) binary searches.
    """
    cdef Py_ssize_t count = starts.shape[0], length = out.shape[1], i, troop, first
    if seeds.shape[0] != count or out.shape[0] != count or length < 1:
        raise ValueError("each start needs a seed and a row of `out`")
    for i in range(count):
        if not 0 <= starts[i] < rows.shape[0]:
            raise IndexError(f"no row {starts[i]}")
    cdef Graph graph = Graph(&rows[0], &choices[0])
    cdef double top = max(1, 1 / q)
    cdef Bias bias = Bias(1 / p / top, 1 / top, 1 / q / top)
    cdef Walker[TROOP] walkers
    with nogil:
        for troop in range((count + TROOP - 1) // TROOP):
            first = troop * TROOP
            for i in range(min(TROOP, count - first)):
                walkers[i].random = scramble(seeds[first + i])
                walkers[i].path = &out[first + i, 0]
                walkers[i].path[0] = walkers[i].proposal = starts[first + i]
            march(graph, bias, walkers, min(TROOP, count - first), length)


cdef void march(Graph graph, Bias bias, Walker* walkers, int count, Py_ssize_t length) noexcept nogil:
    """Take a troop from its starts to the end of its paths."""
    cdef bint biased = bias.back != 1 or bias.near != bias.far
    cdef Py_ssize_t step, rest
    cdef Walker* walker
    cdef int i
    for step in range(1, length):
        i = 0
        while i < count:
            walker = &walkers[i]
            walker.behind = walker.here
            walker.here = graph.rows[walker.proposal]
            if walker.here.degree:
                aim(graph, walker)
                i += 1
            else:
                for rest in range(step, length):
                    walker.path[rest] = -1
                count -= 1
                walker[0] = walkers[count]
        for i in range(count):
            propose(graph, &walkers[i])
        if biased and step > 1:
            apply_bias(graph, bias, walkers, count, step)
        for i in range(count):
            walkers[i].path[step] = walkers[i].proposal


cdef inline void aim(Graph graph, Walker* walker) noexcept nogil:
    """Draw a cell of the walker's row, and start to fetch it."""
    cdef uint64_t bits = draw(&walker.random)
    walker.cell = graph.choices + walker.here.start + below(bits >> 32, walker.here.degree)
    walker.coin = bits & CELL - 1
    prefetch(walker.cell)


cdef inline void propose(Graph graph, Walker* walker) noexcept nogil:
    walker.proposal = (&walker.cell.target)[walker.coin >= walker.cell.threshold]  # or alias, with no branch
    prefetch(graph.rows + walker.proposal)


cdef inline float uniform(Walker* walker) noexcept nogil:
    return <int32_t>(draw(&walker.random) >> 40) * <float>(1.0 / (1 << 24))


cdef void apply_bias(Graph graph, Bias bias, Walker* walkers, int count, Py_ssize_t step) noexcept nogil:
    """Accept each walker's proposal in proportion to its bias, and draw again until all have one."""
    cdef Walker* waiting[TROOP]
    cdef Walker* unsure[TROOP]
    cdef const Choice* found[TROOP]
    cdef Walker* walker
    cdef float lower = min(bias.near, bias.far), excess = max(bias.back - 1, 0)
    cdef int i, rejected, doubts
    cdef bint back
    for i in range(count):
        walker = waiting[i] = &walkers[i]
        walker.previous, walker.tries, walker.excess = walker.path[step - 2], 0, excess
    while count:
        rejected = doubts = 0
        for i in range(count):
            walker = waiting[i]
            walker.level = uniform(walker) * (1 + walker.excess)
            waiting[rejected] = unsure[doubts] = walker
            if walker.level > 1:
                rejected += not turn_back(graph, walker, excess)
            else:
                back = walker.proposal == walker.previous
                rejected += back & (walker.level >= bias.back)
                doubts += (not back) & (walker.level > lower)
        search_behind(graph, unsure, doubts, found)
        for i in range(doubts):
            waiting[rejected] = unsure[i]
            rejected += (found[i].target == unsure[i].proposal) != (bias.near > bias.far)
        count = 0
        for i in range(rejected):
            walker = waiting[i]
            walker.tries += 1
            if walker.tries >= walker.here.degree:  # by now, weighing every link is the cheaper way
                walker.proposal = weigh_links(graph, bias, walker)
            else:
                aim(graph, walker)
                waiting[count] = walker
                count += 1
        for i in range(count):
            propose(graph, waiting[i])


cdef inline bint turn_back(Graph graph, Walker* walker, float excess) noexcept nogil:
    """Judge a draw above 1, where only the way back reaches; and narrow that band to the link's true share."""
    cdef const Choice* link = search(graph, walker.here, walker.previous)
    walker.excess = excess * share_of(link) if link.target == walker.previous else 0
    walker.proposal = walker.previous
    return walker.level - 1 < walker.excess


cdef int32_t weigh_links(Graph graph, Bias bias, Walker* walker) noexcept nogil:
    """One draw from the biased row, by a weighted reservoir."""
    cdef const Choice* link
    cdef int32_t chosen = graph.choices[walker.here.start].target
    cdef float weight, whole = 0
    cdef uint32_t i
    for i in range(walker.here.degree):
        link = graph.choices + walker.here.start + i
        if link.target == walker.previous:
            weight = bias.back
        else:
            weight = bias.near if search(graph, walker.behind, link.target).target == link.target else bias.far
        weight *= share_of(link)
        whole += weight
        if uniform(walker) * whole < weight:
            chosen = link.target
    return chosen


cdef inline void halve(const Choice** first, uint32_t* size, int32_t target) noexcept nogil:
    """One step of a binary search, with no branch. A range of one link stays as it is."""
    cdef uint32_t half = size[0] >> 1
    first[0] += half * (first[0][half].target <= target)
    size[0] -= half


cdef inline const Choice* search(Graph graph, Row row, int32_t target) noexcept nogil:
    """The link to `target` if the row, which is not empty, has one. Otherwise another link."""
    cdef const Choice* link = graph.choices + row.start
    while row.degree > 1:
        halve(&link, &row.degree, target)
    return link


cdef inline void search_behind(Graph graph, Walker** walkers, int count, const Choice** found) noexcept nogil:
    """`search` for each walker's proposal in the row that it came from, all in step."""
    cdef uint32_t[TROOP] sizes
    cdef uint32_t longest = 0
    cdef int i
    for i in range(count):
        found[i], sizes[i] = graph.choices + walkers[i].behind.start, walkers[i].behind.degree
        longest = max(longest, sizes[i])
    while longest > 1:
        for i in range(count):
            halve(&found[i], &sizes[i], walkers[i].proposal)
        longest -= longest >> 1
