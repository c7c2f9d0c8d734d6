"""Skip-gram with negative sampling (Mikolov et al. 2013), for streams.

Each token's input vector meets all its contexts and a few negatives at once, and the negatives are weighted
to stand for those of every context (Ji et al. 2016). They are also kept for the next few tokens, so that
most rows that a step touches are in the first-level cache. Threads may share the arrays without locks.
"""

from libc.math cimport logf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t

from walker_ext.simd cimport (
    LANES, below, dot, draw, lanes, load, prefetch, prefetch_bytes, scramble, splat, store, vectorized,
)

cdef enum:
    NEGATIVES = 12  # in a step; fewer cost quality, and more gain little
    FRESH = 6  # negatives that are replaced after each step
    BATCH = 32  # most rows in a step, which bounds the weight of a negative; a multiple of LANES
    AHEAD = 2  # steps between asking memory for a row and using it
    RING = 32  # room for the negatives in use and on their way; a power of two
    BLOCK = 8  # vectors of the centre and its gradient that fit the registers together

# Weight of the negatives per context. 1 lets every frequent link saturate long before the order of a video's
# links is learned. Its log is taken off each score, which makes this table-contrastive estimation.
cdef float ODDS = 30, SHIFT = logf(ODDS)
cdef float ADAGRAD_RATE = 0.8
cdef float ADAGRAD_FLOOR = 0.5  # added to a row's squared gradients, so that a new row's steps are bounded
cdef float ADAGRAD_MEMORY = 0.9999  # per update of a row, so that an old row never freezes

cdef float[BATCH] LABELS = [row >= NEGATIVES for row in range(BATCH)]


cdef struct Model:
    float* inputs
    float* outputs
    float* rates  # [slots, 2] Adagrad's sums for the input and the output row
    Py_ssize_t size  # of a vector
    int window


cdef struct Step:  # output rows that meet one input row: NEGATIVES, and then contexts
    int32_t[BATCH] targets
    float[BATCH] weights, scores, squares  # zeroed once a sentence, as whole lanes are read
    int count


cdef struct Sampler:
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
    const int32_t[::1] table,
    const int64_t[:, ::1] table_rows,
    int window,
):
    """Teach each video of each walk to predict the `window` after it, by Adagrad with forgetting.

    inputs, outputs: [slots, a multiple of 16]. rates: [slots, 2], zero for a new row. walks: [n, length], -1
    after the end. table_rows: [n, 2], the start and length of the part of `table` that a walk's negatives
    come from; a walk whose part is empty is skipped. O(tokens * (window + negatives) * dimensions).

    input(A) . output(B) + log(B's share of that part) tends to log P(B is in the window after A), where a
    video n steps on counts 1 / n**2.
    """
    check_model(inputs, outputs, window)
    cdef Py_ssize_t count = walks.shape[0], i, length
    if rates.shape[0] != inputs.shape[0] or seeds.shape[0] != count or table_rows.shape[0] != count:
        raise ValueError("each vector needs its rates, and each walk a seed and a table row")
    cdef Model model = Model(&inputs[0, 0], &outputs[0, 0], &rates[0, 0], inputs.shape[1], window)
    cdef Sampler source
    with nogil:
        for i in range(count):
            length = 0
            while length < walks.shape[1] and walks[i, length] >= 0:
                length += 1
            source = Sampler(&table[table_rows[i, 0]], table_rows[i, 1], scramble(seeds[i]), 0)
            if length > 1 and source.length:
                learn_sentence(&model, &source, &walks[i, 0], length)


cdef vectorized learn_sentence(
    const Model* model, Sampler* sampler, const int32_t* tokens, Py_ssize_t length
) noexcept nogil:
    """Gives the compiler the usual sizes as constants, so that it unrolls loops."""
    if model.size == 32:
        slide_window(model, sampler, tokens, length, 32)
    elif model.size == 64:
        slide_window(model, sampler, tokens, length, 64)
    elif model.size == 128:
        slide_window(model, sampler, tokens, length, 128)
    else:
        slide_window(model, sampler, tokens, length, model.size)


cdef inline void slide_window(
    const Model* model, Sampler* sampler, const int32_t* tokens, Py_ssize_t length, Py_ssize_t size
) noexcept nogil:
    cdef int32_t[RING] ring
    cdef Step step
    cdef float weight, mass
    cdef Py_ssize_t centres = length - 1, centre, context, last, i, drawn = 0, retired = 0
    sampler.scout = sampler.random
    for _ in range(NEGATIVES):
        prefetch(draw_cell(sampler, &sampler.scout))
    for i in range(BATCH):
        step.weights[i] = step.scores[i] = step.squares[i] = 0
    for i in range(min(model.window + 1, length)):
        prefetch_bytes(model.outputs + tokens[i] * size, 4 * size)
    for centre in range(centres):
        prefetch_bytes(model.inputs + tokens[min(centre + AHEAD, length - 1)] * size, 4 * size)
        prefetch_bytes(model.outputs + tokens[min(centre + model.window + 1, length - 1)] * size, 4 * size)
        context, last = centre + 1, min(centre + model.window, length - 1)
        while context <= last:
            while drawn < retired + NEGATIVES + min(AHEAD, centres - 1 - centre) * FRESH:
                ring[drawn & RING - 1] = draw_negative(sampler)
                prefetch_bytes(model.outputs + ring[drawn & RING - 1] * size, 4 * size)
                prefetch(model.rates + 2 * <size_t>ring[drawn & RING - 1])
                drawn += 1
            step.count, mass = NEGATIVES, 0
            while context <= last and step.count < BATCH:
                weight = <float>1 / ((context - centre) * (context - centre))
                step.targets[step.count], step.weights[step.count] = tokens[context], weight
                step.count += 1
                mass += weight
                context += 1
            for i in range(NEGATIVES):
                step.targets[i] = ring[retired + i & RING - 1]
                step.weights[i] = ODDS * mass / NEGATIVES
            retired += FRESH
            learn(model, tokens[centre], &step, size)


cdef inline int32_t draw_negative(Sampler* sampler) noexcept nogil:
    prefetch(draw_cell(sampler, &sampler.scout))
    return draw_cell(sampler, &sampler.random)[0]


cdef inline const int32_t* draw_cell(const Sampler* sampler, uint64_t* random) noexcept nogil:
    cdef uint64_t bits = draw(random)
    return sampler.table + (bits % sampler.length if sampler.length >> 32 else below(bits, sampler.length))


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
        error = load(step.weights + t) * (load(LABELS + t) - sigmoid(load(scores + t) - splat(SHIFT)))
        store(errors + t, error)
        store(moves + t, splat(ADAGRAD_RATE) * error)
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
    cdef float error, move, rate
    cdef Py_ssize_t i, t
    for i in range(width):
        held[i], gradient[i] = centre[i], 0
    for t in range(count):
        row, error, move = outputs + targets[t] * size, errors[t], moves[t]
        for i in range(width):
            gradient[i] += error * row[i]
            row[i] += move * held[i]
    rate = ADAGRAD_RATE * damping(remember(model.rates + 2 * token, dot(gradient, gradient, width)))
    for i in range(width):
        centre[i] = held[i] + rate * gradient[i]


cdef inline float remember(float* squares, float square) noexcept nogil:
    """Add a squared gradient to a row's fading sum."""
    squares[0] = ADAGRAD_MEMORY * squares[0] + square
    return squares[0]


cdef inline float damping(float squares) noexcept nogil:
    return <float>1 / sqrtf(squares + ADAGRAD_FLOOR)
