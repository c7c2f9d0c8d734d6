"""Skip-gram with negative sampling (Mikolov et al. 2013), for streams and for files.

Each token's input vector meets all its contexts and a few negatives at once, and the negatives are weighted
to stand for those of every context (Ji et al. 2016). They are also kept for the next few tokens, so that
most rows that a step touches are in the first-level cache. Threads may share the arrays without locks.
"""

import numpy as np

from libc.math cimport logf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t

from walker_ext.simd cimport (
    LANES, below, dot, draw, lanes, load, prefetch, scramble, splat, store, vectorized, where_positive,
)

cdef enum:
    NEGATIVES = 12  # in a step; fewer cost quality, and more gain little
    BATCH = 32  # most rows in a step, which bounds the weight of a negative; a multiple of LANES
    AHEAD = 2  # steps between asking memory for a row and using it
    RING = 32  # room for the negatives in use and on their way; a power of two
    BLOCK = 8  # vectors of the centre and its gradient that fit the registers together

# Weight of the negatives per context. Offline it is word2vec's. Online, 1 lets every frequent link saturate
# long before the order of a video's links is learned.
cdef float OFFLINE_ODDS = 5, ONLINE_ODDS = 30
cdef float ADAGRAD_RATE = 0.8
cdef float ADAGRAD_FLOOR = 0.5  # added to a row's squared gradients, so that a new row's steps are bounded
cdef float ADAGRAD_MEMORY = 0.9999  # per update of a row, so that an old row never freezes

cdef float[BATCH] LABELS = [row >= NEGATIVES for row in range(BATCH)]


cdef struct Model:
    float* inputs
    float* outputs
    float* rates  # [slots, 2] Adagrad's sums for the input and the output row; NULL for plain SGD
    Py_ssize_t size  # of a vector
    float rate
    int window
    bint symmetric  # contexts on both sides, nearer ones more often, as in word2vec; or else only ahead
    float odds  # weight of the negatives, per context
    float shift  # taken off each score. log(odds) makes it noise-contrastive estimation, with no offset
    int fresh  # negatives that are replaced after each step


cdef struct Step:  # output rows that meet one input row: NEGATIVES, and then contexts
    int32_t[BATCH] targets
    float[BATCH] weights, scores, squares  # zeroed once a sentence, as whole lanes are read
    int count


cdef struct Noise:
    const int32_t* table
    uint64_t length
    uint64_t random
    uint64_t scout  # `random`, some draws ahead, to fetch the cells that it will ask for


def train_online(
    float[:, ::1] inputs,
    float[:, ::1] outputs,
    float[:, ::1] rates,
    const int32_t[:, ::1] walks,
    const uint64_t[::1] seeds,
    const int32_t[::1] noise,
    const int64_t[:, ::1] noise_rows,
    int window,
):
    """Teach each video of each walk to predict the `window` after it, by Adagrad with forgetting.

    inputs, outputs: [slots, a multiple of 16]. rates: [slots, 2], zero for a new row. walks: [n, length], -1
    after the end. noise_rows: [n, 2], the start and length of the part of `noise` that a walk's negatives
    come from; a walk whose part is empty is skipped. O(tokens * (window + negatives) * dimensions).

    input(A) . output(B) + log(B's share of that part) tends to log P(B is in the window after A), where a
    video n steps on counts 1 / n**2.
    """
    cdef Model model = model_of(inputs, outputs, window)
    cdef Py_ssize_t count = walks.shape[0], i, length
    if rates.shape[0] != inputs.shape[0] or seeds.shape[0] != count or noise_rows.shape[0] != count:
        raise ValueError("each vector needs its rates, and each walk a seed and a noise row")
    model.rates, model.rate = &rates[0, 0], ADAGRAD_RATE
    model.odds, model.shift, model.fresh = ONLINE_ODDS, logf(ONLINE_ODDS), NEGATIVES // 2
    cdef Noise source
    with nogil:
        for i in range(count):
            length = 0
            while length < walks.shape[1] and walks[i, length] >= 0:
                length += 1
            source = Noise(&noise[noise_rows[i, 0]], noise_rows[i, 1], scramble(seeds[i]), 0)
            if length > 1 and source.length:
                learn_sentence(&model, &source, &walks[i, 0], length)


def train_offline(
    float[:, ::1] inputs,
    float[:, ::1] outputs,
    const int32_t[::1] tokens,
    const int64_t[::1] offsets,
    const uint64_t[::1] seeds,
    const int32_t[::1] noise,
    const float[::1] keep,
    int window,
    float first_rate,
    float last_rate,
):
    """One pass of word2vec's SGD over the sentences tokens[offsets[i]:offsets[i + 1]], which -1 cuts short.

    A token takes part with probability keep[token]. The rate falls linearly from `first_rate` to `last_rate`.
    """
    cdef Model model = model_of(inputs, outputs, window)
    cdef Py_ssize_t count = seeds.shape[0], i, position, length
    if offsets.shape[0] != count + 1 or keep.shape[0] != inputs.shape[0] or not noise.shape[0]:
        raise ValueError("each sentence needs a seed, each vector a chance to be kept, and negatives a table")
    model.symmetric, model.odds, model.fresh = True, OFFLINE_ODDS, NEGATIVES // 3
    cdef int32_t[::1] kept = np.empty(np.diff(offsets).max(initial=1), np.int32)
    cdef Noise source = Noise(&noise[0], noise.shape[0], 0, 0)
    with nogil:
        for i in range(count):
            source.random = scramble(seeds[i])
            length = 0
            for position in range(offsets[i], offsets[i + 1]):
                if tokens[position] < 0:
                    break
                kept[length] = tokens[position]
                length += <int32_t>(draw(&source.random) >> 40) < keep[tokens[position]] * (1 << 24)
            model.rate = first_rate + (last_rate - first_rate) * i / count
            if length > 1:
                learn_sentence(&model, &source, &kept[0], length)


cdef Model model_of(float[:, ::1] inputs, float[:, ::1] outputs, int window) except *:
    if inputs.shape[1] % LANES or inputs.shape[0] != outputs.shape[0] or inputs.shape[1] != outputs.shape[1]:
        raise ValueError(f"inputs and outputs need one shape, with rows of a multiple of {LANES}")
    if window < 1:
        raise ValueError("the window needs at least one token")
    return Model(&inputs[0, 0], &outputs[0, 0], NULL, inputs.shape[1], 0, window, False, 0, 0, 0)


cdef vectorized learn_sentence(
    const Model* model, Noise* noise, const int32_t* tokens, Py_ssize_t length
) noexcept nogil:
    """Gives the compiler the usual sizes as constants, so that it unrolls loops. 208 is 200, padded."""
    if model.size == 32:
        slide_window(model, noise, tokens, length, 32)
    elif model.size == 64:
        slide_window(model, noise, tokens, length, 64)
    elif model.size == 128:
        slide_window(model, noise, tokens, length, 128)
    elif model.size == 208:
        slide_window(model, noise, tokens, length, 208)
    else:
        slide_window(model, noise, tokens, length, model.size)


cdef inline void slide_window(
    const Model* model, Noise* noise, const int32_t* tokens, Py_ssize_t length, Py_ssize_t size
) noexcept nogil:
    cdef int32_t[RING] ring
    cdef Step step
    cdef float weight, mass
    cdef Py_ssize_t centres = length if model.symmetric else length - 1
    cdef Py_ssize_t centre, context, last, reach, i, drawn = 0, retired = 0
    cdef uint64_t shrinking = scramble(noise.random)
    noise.scout = noise.random
    for i in range(NEGATIVES):
        prefetch(draw_cell(noise, &noise.scout))
    for i in range(BATCH):
        step.weights[i] = step.scores[i] = step.squares[i] = 0
    for i in range(min(model.window + 1, length)):
        fetch(model.outputs + tokens[i] * size, size)
    for centre in range(centres):
        fetch(model.inputs + tokens[min(centre + AHEAD, length - 1)] * size, size)
        fetch(model.outputs + tokens[min(centre + model.window + 1, length - 1)] * size, size)
        reach = 1 + below(draw(&shrinking), model.window) if model.symmetric else model.window
        context = max(centre - reach, 0) if model.symmetric else centre + 1
        last = min(centre + reach, length - 1)
        last -= last == centre
        while context <= last:
            while drawn < retired + NEGATIVES + min(AHEAD, centres - 1 - centre) * model.fresh:
                ring[drawn & RING - 1] = draw_negative(noise)
                fetch(model.outputs + ring[drawn & RING - 1] * size, size)
                if model.rates:
                    prefetch(model.rates + 2 * <size_t>ring[drawn & RING - 1])
                drawn += 1
            step.count, mass = NEGATIVES, 0
            while context <= last and step.count < BATCH:
                if context != centre:
                    weight = 1 if model.symmetric else <float>1 / ((context - centre) * (context - centre))
                    step.targets[step.count], step.weights[step.count] = tokens[context], weight
                    step.count += 1
                    mass += weight
                context += 1
            for i in range(NEGATIVES):
                step.targets[i] = ring[retired + i & RING - 1]
                step.weights[i] = model.odds * mass / NEGATIVES
            retired += model.fresh
            learn(model, tokens[centre], &step, size)


cdef inline int32_t draw_negative(Noise* noise) noexcept nogil:
    prefetch(draw_cell(noise, &noise.scout))
    return draw_cell(noise, &noise.random)[0]


cdef inline const int32_t* draw_cell(const Noise* noise, uint64_t* random) noexcept nogil:
    cdef uint64_t bits = draw(random)
    return noise.table + (bits % noise.length if noise.length >> 32 else below(bits, noise.length))


cdef inline void fetch(const float* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size // LANES):
        prefetch(row + i * LANES)


cdef inline void learn(const Model* model, Py_ssize_t token, Step* step, Py_ssize_t size) noexcept nogil:
    """One gradient step on a token's input row and on its targets' output rows."""
    cdef float* centre = model.inputs + token * size
    cdef const int32_t* targets = step.targets
    cdef int count = step.count, groups = (count + LANES - 1) // LANES, t, group
    cdef float square
    cdef lanes error
    cdef float* scores = step.scores
    cdef float* squares = step.squares
    cdef float[BATCH] errors, moves
    cdef Py_ssize_t block, first
    for t in range(count):
        scores[t] = dot(centre, model.outputs + targets[t] * size, size)
    for group in range(groups):
        t = group * LANES
        error = load(step.weights + t) * (load(LABELS + t) - sigmoid(load(scores + t) - splat(model.shift)))
        store(errors + t, error)
        store(moves + t, splat(model.rate) * error)
    if model.rates:
        square = dot(centre, centre, size)
        for t in range(count):
            squares[t] = remember(model.rates + 2 * <size_t>targets[t] + 1, errors[t] * errors[t] * square)
        for group in range(groups):
            for t in range(group * LANES, group * LANES + LANES):
                moves[t] *= damping(squares[t])
    for block in range((size + BLOCK * LANES - 1) // (BLOCK * LANES)):
        first = block * BLOCK * LANES
        descend(model, token, targets, errors, moves, count, size, first, min(BLOCK * LANES, size - first))


cdef inline void descend(
    const Model* model, Py_ssize_t token, const int32_t* targets, const float* errors, const float* moves,
    int count, Py_ssize_t size, Py_ssize_t first, Py_ssize_t width,
) noexcept nogil:
    """Move `width` dimensions, from `first` on, of the token's row and of its targets' rows.

    In plain loops: where registers are narrower than `lanes`, a `splat` for each target goes through memory.
    """
    cdef float* centre = model.inputs + token * size + first
    cdef float* outputs = model.outputs + first
    cdef float* row
    cdef float[BLOCK * LANES] held, gradient
    cdef float error, move, rate = model.rate
    cdef Py_ssize_t i, t
    for i in range(width):
        held[i], gradient[i] = centre[i], 0
    for t in range(count):
        row, error, move = outputs + targets[t] * size, errors[t], moves[t]
        for i in range(width):
            gradient[i] += error * row[i]
            row[i] += move * held[i]
    if model.rates:
        rate *= damping(remember(model.rates + 2 * token, dot(gradient, gradient, width)))
    for i in range(width):
        centre[i] = held[i] + rate * gradient[i]


cdef inline float remember(float* squares, float square) noexcept nogil:
    """Add a squared gradient to a row's fading sum."""
    squares[0] = ADAGRAD_MEMORY * squares[0] + square
    return squares[0]


cdef inline float damping(float squares) noexcept nogil:
    return <float>1 / sqrtf(squares + ADAGRAD_FLOOR)


cdef inline lanes sigmoid(lanes x) noexcept nogil:
    """Within 1e-4. e**-x is the 32nd power of e**(-x / 32), which a short series gives down to e**-1."""
    cdef lanes one = splat(1), y = one - x * splat(1.0 / 32)
    y = where_positive(y, y) - one
    y = one + y * (one + y * (splat(0.5) + y * splat(1.0 / 6)))
    for _ in range(5):
        y = y * y
    return one / (one + y)
