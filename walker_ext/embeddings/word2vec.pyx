"""word2vec's skip-gram with negative sampling (Mikolov et al. 2013), as products of small matrices.

A step takes a few tokens in a row. Their input vectors meet the output vectors of all their contexts and of a
few negatives, which are weighted to stand for those of every context (Ji et al. 2016). So a row that comes
from memory serves several tokens. Threads may share the arrays without locks.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from walker_ext.simd cimport (
    LANES, below, draw, lanes, lanes_per_register, load, prefetch, prefetch_to_write, scramble, store,
    vectorized, where_positive,
)
from walker_ext.embeddings.skipgram cimport check_model, sigmoid

cdef enum:
    CENTRES = 4  # tokens in a step; a part of each, before and after it, fills half of AVX2's registers
    NEGATIVES = 24  # most in a step; more gain little
    CONTEXTS = 24  # most in a step, which bounds the weight of a negative
    TARGETS = NEGATIVES + CONTEXTS
    PAIRS = TARGETS * CENTRES  # a multiple of LANES
    ODDS = 5  # weight of the negatives, per context: word2vec's
    DRAW_BITS = 24  # as many as a float holds

MAX_NEGATIVES = NEGATIVES


cdef extern from "simd.h":  # vectors of floats, under three types only so that Cython tells them apart
    ctypedef float wide "lanes"
    ctypedef double medium "half_lanes"
    ctypedef long double narrow "quarter_lanes"


ctypedef fused vector:  # one of the processor's registers; GCC would carry anything wider through memory
    wide
    medium
    narrow


cdef struct Model:
    float* inputs
    float* outputs
    Py_ssize_t size  # of a vector
    const int32_t* table
    uint32_t table_length
    int window
    int negatives
    float rate


cdef struct Token:
    int32_t row
    int32_t first, last  # the places of its sentence's ends


cdef struct Step:
    float* centres[CENTRES]  # input rows
    float* targets[TARGETS]  # output rows: negatives, and then contexts
    float[PAIRS] weights  # [target, centre], times the rate; below zero for a negative
    int count  # of targets
    float* coming[2 * CENTRES + NEGATIVES]  # rows that the next step adds: centres, contexts and negatives
    const int32_t* cells[NEGATIVES]  # of the negative-sampling table, for the step after that


def train(
    float[:, ::1] inputs,
    float[:, ::1] outputs,
    const int32_t[::1] tokens,
    const int64_t[::1] offsets,
    const int32_t[::1] table,
    const float[::1] keep,
    int window,
    int negatives,
    float rate,
    uint64_t seed,
    int register=LANES,
):
    """One pass of SGD over the sentences tokens[offsets[i]:offsets[i + 1]], which -1 cuts short.

    inputs, outputs: [rows, a multiple of 16]. A token takes part with probability keep[token]. Each step
    draws its `negatives` evenly from `table`. Vector instructions take at most `register` floats, so that one
    machine can test the code of all. O(tokens * (window + negatives) * dimensions).
    """
    check_model(inputs, outputs, window)
    if keep.shape[0] != inputs.shape[0] or not 0 < table.shape[0] < 2**32 or not 0 < negatives <= NEGATIVES:
        raise ValueError(f"each vector needs a chance to be kept, and 1 to {NEGATIVES} negatives a table")
    cdef Model model = Model(
        &inputs[0, 0], &outputs[0, 0], inputs.shape[1], &table[0], table.shape[0], window, negatives, rate
    )
    cdef char[::1] space = np.empty((tokens.shape[0] + 1) * sizeof(Token), np.int8)
    cdef Token* text = <Token*>&space[0]
    cdef uint64_t random = scramble(seed)
    cdef int length
    with nogil:
        length = thin(tokens, offsets, &keep[0], text, &random)
        slide_window(&model, text, length, random, min(register, lanes_per_register()))


cdef int thin(
    const int32_t[::1] tokens, const int64_t[::1] offsets, const float* keep, Token* text, uint64_t* random
) noexcept nogil:
    """Write the tokens that take part and have company, and return their number."""
    cdef int length = 0, first, place
    cdef Py_ssize_t sentence, i
    for sentence in range(offsets.shape[0] - 1):
        first = length
        for i in range(offsets[sentence], offsets[sentence + 1]):
            if tokens[i] < 0:
                break
            text[length].row = tokens[i]
            length += <int32_t>(draw(random) >> 64 - DRAW_BITS) < keep[tokens[i]] * (1 << DRAW_BITS)
        length -= length == first + 1
        for place in range(first, length):
            text[place].first, text[place].last = first, length - 1
    return length


cdef vectorized slide_window(
    const Model* model, const Token* text, int length, uint64_t random, int register
) noexcept nogil:
    """As in word2vec, contexts reach a random way into the window, so that near ones count more."""
    cdef Step step
    cdef wide[PAIRS] products
    cdef int[CENTRES] first, last  # the places of each centre's contexts
    cdef int start = 0, reach, context, centre, ahead, c
    for c in range(PAIRS):
        step.weights[c] = 0
    for c in range(model.negatives):
        step.coming[2 * CENTRES + c] = model.outputs + draw_cell(model, &random)[0] * model.size
        step.cells[c] = draw_cell(model, &random)
    while start < length:
        reach = 1 + below(draw(&random), model.window)
        for c in range(CENTRES):
            centre = min(start + c, length - 1)  # past the end, the last token stands in with no contexts
            step.centres[c] = model.inputs + text[centre].row * model.size
            first[c] = max(centre - reach, text[centre].first) if centre == start + c else length
            last[c] = min(centre + reach, text[centre].last)
            ahead = min(centre + CENTRES, length - 1)
            step.coming[c] = model.inputs + text[ahead].row * model.size
            ahead = min(ahead + model.window, length - 1)
            step.coming[CENTRES + c] = model.outputs + text[ahead].row * model.size
        context = first[0]
        while context <= last[CENTRES - 1]:
            choose_targets(model, text, start, context, first, last, &step, &random)
            if register == LANES:
                learn(model, &step, products)
            elif register == LANES // 2:
                learn(model, &step, <medium*>products)
            else:
                learn(model, &step, <narrow*>products)
            context += CONTEXTS
        start += CENTRES


cdef inline void choose_targets(
    const Model* model, const Token* text, int start, int context, const int* first, const int* last,
    Step* step, uint64_t* random,
) noexcept nogil:
    """For the centres from `start` on: as many contexts from `context` on as fit, and negatives to match."""
    cdef float[CENTRES] mass
    cdef float weight
    cdef int t, c
    step.count = model.negatives + min(last[CENTRES - 1] + 1 - context, CONTEXTS)
    for c in range(CENTRES):
        mass[c] = 0
    for t in range(model.negatives, step.count):
        step.targets[t] = model.outputs + text[context].row * model.size
        for c in range(CENTRES):
            weight = model.rate * ((first[c] <= context) & (context <= last[c]) & (context != start + c))
            step.weights[t * CENTRES + c] = weight
            mass[c] += weight
        context += 1
    for c in range(CENTRES):
        mass[c] *= -<float>ODDS / model.negatives
    for t in range(model.negatives):
        step.targets[t] = step.coming[2 * CENTRES + t]
        step.coming[2 * CENTRES + t] = model.outputs + step.cells[t][0] * model.size
        step.cells[t] = draw_cell(model, random)
        for c in range(CENTRES):
            step.weights[t * CENTRES + c] = mass[c]


cdef inline const int32_t* draw_cell(const Model* model, uint64_t* random) noexcept nogil:
    cdef const int32_t* cell = model.table + below(draw(random), model.table_length)
    prefetch(cell)
    return cell


cdef inline void learn(const Model* model, const Step* step, vector* products) noexcept nogil:
    """One gradient step on the centres and the targets, while the coming rows are fetched."""
    cdef float[PAIRS] scores, moves
    cdef lanes weights, pulls
    cdef Py_ssize_t width = sizeof(vector) // sizeof(float), parts = model.size // width, i, t
    cdef Py_ssize_t groups = (step.count * CENTRES + LANES - 1) // LANES
    for t in range(step.count):
        multiply(step, <vector*>step.targets[t], parts, products + t * CENTRES)
    for i in range(step.count * CENTRES, groups * LANES):  # whole lanes are read
        products[i] = products[0]
    add_up(<float*>products, groups * LANES, width, scores)
    for i in range(groups):
        t = i * LANES
        weights = load(step.weights + t)
        pulls = where_positive(weights, weights)  # so that twice this less the weight is its magnitude
        store(moves + t, pulls - (pulls + pulls - weights) * sigmoid(load(scores + t)))
    for i in range(parts):
        if i * width % LANES == 0:
            for t in range(2 * CENTRES + model.negatives):
                prefetch_to_write(step.coming[t] + i * width)
        descend(step, moves, i, products)


cdef inline void multiply(const Step* step, vector* target, Py_ssize_t parts, vector* out) noexcept nogil:
    """The target's dot product with each centre, still spread over a vector's lanes."""
    cdef vector[CENTRES] sums
    cdef Py_ssize_t part, c
    for c in range(CENTRES):
        sums[c] = (<vector*>step.centres[c])[0] * target[0]
    for part in range(1, parts):
        for c in range(CENTRES):
            sums[c] += (<vector*>step.centres[c])[part] * target[part]
    for c in range(CENTRES):
        out[c] = sums[c]


cdef inline void add_up(float* terms, Py_ssize_t count, Py_ssize_t width, float* out) noexcept nogil:
    """Sum each of `count` runs of `width` terms, which are spoilt. It takes half the shuffles of `total`."""
    cdef float[PAIRS * LANES] space
    cdef float* sums = space
    while width > 2:
        width //= 2
        add_pairs(terms, sums, count * width)
        terms, sums = sums, terms
    add_pairs(terms, out, count)


cdef inline void add_pairs(const float* terms, float* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = terms[2 * i] + terms[2 * i + 1]


cdef inline void descend(const Step* step, const float* moves, Py_ssize_t part, vector* kind) noexcept nogil:
    """Move one vector's worth of every row of the step. `kind` is there only for its type."""
    cdef vector[CENTRES] held, moved
    cdef vector before, after
    cdef Py_ssize_t t, c
    for c in range(CENTRES):
        held[c] = moved[c] = (<vector*>step.centres[c])[part]
    for t in range(step.count):
        before = after = (<vector*>step.targets[t])[part]
        for c in range(CENTRES):
            moved[c] += moves[t * CENTRES + c] * before
            after += moves[t * CENTRES + c] * held[c]
        (<vector*>step.targets[t])[part] = after
    for c in range(CENTRES):
        (<vector*>step.centres[c])[part] += moved[c] - held[c]
