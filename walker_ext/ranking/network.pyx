"""The rankers' model: a linear term and one layer of ReLU units, trained online with Adagrad."""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from walker_ext.simd cimport bits_float, dot, draw, half_lanes, lanes, load, splat, total
from walker_ext.ranking.feature_table cimport FEATURES, is_trusted_at_first
from walker_ext.ranking.workspace cimport MAX_CANDIDATES, MAX_HIDDEN


cdef enum:
    ABREAST = 4  # it divides LANES
    MAX_WEIGHTS = (<int>FEATURES + 2) * MAX_HIDDEN + <int>FEATURES

cdef float RATE = 0.1
cdef float MEMORY = 0.9999  # of squared gradients, per step, so that a ranker never stops learning
cdef float CAUTION = 10  # squared gradients that a weight is taken to have seen already
cdef float PULL = 0.005  # of the average towards the weights, per step


cdef inline float* outputs_of(Network network) noexcept nogil:
    return network.weights + (network.features + 1) * network.hidden


cdef inline float* linear_of(Network network) noexcept nogil:
    return outputs_of(network) + network.hidden


cdef void initialize(Network network) noexcept nogil:
    """Scores start as those of `score_untrained`."""
    cdef uint64_t random = 0
    cdef int32_t i
    memset(network.weights, 0, 4 * row_length(network))
    for i in range(network.features * network.hidden):
        network.weights[i] = <int32_t>draw(&random) * (0.25 / 2147483648.0)
    for i in range(network.features):
        linear_of(network)[i] = is_trusted_at_first(i)
    memcpy(averaged(network).weights, network.weights, 4 * weight_count(network))


cdef void score_untrained(Network network, Workspace* w) noexcept nogil:
    cdef int32_t feature, c
    memset(w.scores, 0, 4 * w.n)
    for feature in range(network.features):
        for c in range(w.n if is_trusted_at_first(feature) else 0):
            w.scores[c] += w.features[feature][c]


cdef inline void multiply(const float* rows, Py_ssize_t row_step, Py_ssize_t term_step, int height,
                          const float* columns, Py_ssize_t width, Py_ssize_t terms, float* out,
                          Py_ssize_t out_step) noexcept nogil:
    """A tile of a matrix product, `height` <= ABREAST rows by LANES columns, which stays in registers."""
    cdef half_lanes sums[ABREAST][2]
    cdef const half_lanes* halves
    cdef Py_ssize_t term, k, half
    memset(sums, 0, sizeof(sums))
    for term in range(terms):
        halves = <const half_lanes*>(columns + term * width)
        for k in range(height):
            for half in range(2):
                sums[k][half] = sums[k][half] + halves[half] * rows[k * row_step + term * term_step]
    for k in range(height):
        for half in range(2):
            (<half_lanes*>(out + k * out_step))[half] = sums[k][half]


cdef vectorized forward(Network network, Workspace* w) noexcept nogil:
    """Fill the workspace's scores, and its hidden activations for `backward`."""
    cdef const float* biases = network.weights + network.features * network.hidden
    cdef Py_ssize_t block, tile, c, unit
    for block in range((w.n + LANES - 1) // LANES):
        c = block * LANES
        multiply(linear_of(network), 0, 1, 1, w.features[0] + c, MAX_CANDIDATES, network.features,
                 w.scores + c, 0)
    for block in range(network.hidden // LANES):
        for tile in range((w.n + ABREAST - 1) // ABREAST):
            c, unit = tile * ABREAST, block * LANES
            multiply(w.features[0] + c, 1, MAX_CANDIDATES, ABREAST, network.weights + unit, network.hidden,
                     network.features, w.hidden[c] + unit, MAX_HIDDEN)
    for c in range(w.n):
        for unit in range(network.hidden):
            w.hidden[c][unit] = max(w.hidden[c][unit] + biases[unit], <float>0)
    for c in range(w.n):
        w.scores[c] += dot(w.hidden[c], outputs_of(network), network.hidden)


cdef inline float quick_exp(float x) noexcept nogil:
    """For x <= 0. Good to 1e-5, and plain arithmetic, so that loops over it vectorise."""
    cdef float power = max(x, <float>-60) * <float>1.44269504
    cdef int32_t whole = <int32_t>(power - <float>0.5)
    cdef float r = (power - whole) * <float>0.69314718
    cdef float series = 1
    cdef int term
    for term in range(5, 0, -1):
        series = <float>1 + r * (<float>1 / term) * series
    return bits_float((whole + 127) << 23) * series


cdef vectorized softmax(float* scores, int32_t n) noexcept nogil:
    """In place. `scores` has room up to the next multiple of LANES, which is zeroed."""
    cdef float best = -INFINITY, scale
    cdef lanes sums = splat(0)
    cdef int32_t c, padded = (n + LANES - 1) & -LANES
    for c in range(n):
        best = max(best, scores[c])
    for c in range(padded):
        scores[c] = quick_exp(scores[c] - best) if c < n else <float>0
    for c in range(padded // LANES):
        sums = sums + load(scores + c * LANES)
    scale = 1 / total(sums)
    for c in range(padded):
        scores[c] *= scale


cdef vectorized backward(Network network, Workspace* w, const float* errors) noexcept nogil:
    """One step, given the loss's gradient by each score (zero up to a multiple of LANES)."""
    cdef float gradient[MAX_WEIGHTS]
    cdef Network slopes = network
    cdef float* biases = &gradient[network.features * network.hidden]
    cdef float* squares = network.weights + weight_count(network)
    cdef float* average = averaged(network).weights
    cdef Py_ssize_t block, c, i, f, unit
    slopes.weights = gradient
    for f in range(network.features):
        linear_of(slopes)[f] = dot(errors, w.features[f], (w.n + LANES - 1) & -LANES)
    memset(biases, 0, 8 * network.hidden)  # and the outputs after them
    for c in range(w.n):  # the activations make way for their own gradients
        for unit in range(network.hidden):
            outputs_of(slopes)[unit] += errors[c] * w.hidden[c][unit]
            w.hidden[c][unit] = errors[c] * outputs_of(network)[unit] * (w.hidden[c][unit] > 0)
            biases[unit] += w.hidden[c][unit]
    for block in range(network.hidden // LANES):
        for i in range((network.features + ABREAST - 1) // ABREAST):
            f, unit = min(i * ABREAST, network.features - ABREAST), block * LANES
            multiply(w.features[f], MAX_CANDIDATES, 1, ABREAST, w.hidden[0] + unit, MAX_HIDDEN, w.n,
                     gradient + f * network.hidden + unit, network.hidden)
    for i in range(weight_count(network)):
        squares[i] = MEMORY * squares[i] + gradient[i] * gradient[i] + <float>1e-12  # never a denormal
        network.weights[i] -= RATE * gradient[i] / sqrtf(squares[i] + CAUTION)
        average[i] += PULL * (network.weights[i] - average[i])
