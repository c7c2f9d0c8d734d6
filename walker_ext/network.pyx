"""The rankers' model: a linear term and one layer of ReLU units, trained online with Adagrad."""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from walker_ext.simd cimport bits_float, dot, draw, lanes, load, splat, store, total, where_positive
from walker_ext.workspace cimport FEATURES, MAX_HIDDEN, PRIOR


cdef enum:
    ABREAST = 8  # candidates that go through the layer together; it divides LANES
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
    """Scores start as the PRIOR feature alone."""
    cdef uint64_t random = 0
    cdef int32_t i
    memset(network.weights, 0, 4 * row_length(network))
    for i in range(network.features * network.hidden):
        network.weights[i] = <int32_t>draw(&random) * (0.25 / 2147483648.0)
    linear_of(network)[<int>PRIOR] = 1
    memcpy(averaged(network).weights, network.weights, 4 * weight_count(network))


cdef vectorized forward(Network network, Workspace* w) noexcept nogil:
    """Fill the workspace's scores, and its hidden activations for `backward`."""
    cdef lanes sums[ABREAST]
    cdef lanes weights, linear
    cdef Py_ssize_t block, c, k, f, units
    for block in range((w.n + LANES - 1) // LANES):
        linear = splat(0)
        for f in range(network.features):
            linear = linear + splat(linear_of(network)[f]) * load(w.features[f] + block * LANES)
        store(w.scores + block * LANES, linear)
    for units in range(network.hidden // LANES):
        for block in range((w.n + ABREAST - 1) // ABREAST):
            c = block * ABREAST
            for k in range(ABREAST):
                sums[k] = load(network.weights + network.features * network.hidden + units * LANES)
            for f in range(network.features):
                weights = load(network.weights + f * network.hidden + units * LANES)
                for k in range(ABREAST):
                    sums[k] = sums[k] + splat(w.features[f][c + k]) * weights
            for k in range(ABREAST):
                store(w.hidden[c + k] + units * LANES, where_positive(sums[k], sums[k]))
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
    cdef lanes sums[ABREAST]
    cdef lanes active, outputs, biases, delta
    cdef float* squares = network.weights + weight_count(network)
    cdef float* average = averaged(network).weights
    cdef Py_ssize_t c, i, k, f, units, block
    slopes.weights = gradient
    for f in range(network.features):
        linear_of(slopes)[f] = dot(errors, w.features[f], (w.n + LANES - 1) & -LANES)
    for units in range(network.hidden // LANES):
        outputs = biases = splat(0)
        for c in range(w.n):  # the activations make way for their own gradients
            active = load(w.hidden[c] + units * LANES)
            delta = where_positive(active, splat(errors[c]) * load(outputs_of(network) + units * LANES))
            outputs, biases = outputs + splat(errors[c]) * active, biases + delta
            store(w.hidden[c] + units * LANES, delta)
        store(outputs_of(slopes) + units * LANES, outputs)
        store(gradient + network.features * network.hidden + units * LANES, biases)
        for block in range((network.features + ABREAST - 1) // ABREAST):
            f = min(block * ABREAST, network.features - ABREAST)
            for k in range(ABREAST):
                sums[k] = splat(0)
            for c in range(w.n):
                delta = load(w.hidden[c] + units * LANES)
                for k in range(ABREAST):
                    sums[k] = sums[k] + splat(w.features[f + k][c]) * delta
            for k in range(ABREAST):
                store(gradient + (f + k) * network.hidden + units * LANES, sums[k])
    for i in range(weight_count(network)):
        squares[i] = MEMORY * squares[i] + gradient[i] * gradient[i] + <float>1e-12  # never a denormal
        network.weights[i] -= RATE * gradient[i] / sqrtf(squares[i] + CAUTION)
        average[i] += PULL * (network.weights[i] - average[i])
