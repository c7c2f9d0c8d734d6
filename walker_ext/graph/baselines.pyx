"""The inner loops of the backtest's counting baselines."""

import numpy as np

from libc.math cimport INFINITY, exp, log1p
from libc.stdint cimport int32_t, int64_t


cdef inline double log_add(double a, double b) noexcept nogil:
    if a < b:
        a, b = b, a
    return a if b == -INFINITY else a + log1p(exp(b - a))


def running_leaders(
    const int32_t[::1] cell_row,
    const int32_t[::1] cell_video,
    const int32_t[::1] cells,
    const double[::1] log_weights,
    const int32_t[::1] query_rows,
    const int64_t[::1] query_after,
    Py_ssize_t rows,
    Py_ssize_t k,
):
    lists = np.full((query_rows.shape[0], k), -1, np.int32)
    cdef int32_t[:, ::1] out = lists
    cdef int32_t[:, ::1] leaders = np.empty((rows, k), np.int32)  # cells, heaviest first
    cdef int32_t[::1] sizes = np.zeros(rows, np.int32)
    cdef double[::1] total = np.full(cell_row.shape[0], -np.inf)
    cdef Py_ssize_t query, place, added = 0
    cdef int32_t row, cell

    with nogil:
        for query in range(query_rows.shape[0]):
            while added < query_after[query]:
                cell = cells[added]
                row = cell_row[cell]
                total[cell] = log_add(total[cell], log_weights[added])
                sizes[row] = promote(&leaders[row, 0], sizes[row], k, cell, &total[0])
                added += 1
            row = query_rows[query]
            for place in range(sizes[row]):
                out[query, place] = cell_video[leaders[row, place]]
    return lists


cdef inline int32_t promote(
    int32_t* leaders, int32_t size, Py_ssize_t k, int32_t cell, const double* total
) noexcept nogil:
    """Move the cell that was just raised up the leaders, and return their number.

    Totals only grow, so no other cell can enter or climb.
    """
    if size == k and total[cell] < total[leaders[k - 1]]:
        return size
    cdef Py_ssize_t place = place_of(cell, leaders, size)
    if place == k:
        place -= 1
    elif place == size:
        size += 1
    while place > 0 and total[leaders[place - 1]] <= total[cell]:
        leaders[place] = leaders[place - 1]
        place -= 1
    leaders[place] = cell
    return size


def fill_lists(int32_t[:, ::1] lists, const int32_t[:, ::1] filler, const int32_t[:, ::1] banned):
    cdef Py_ssize_t row, size, spare, k = lists.shape[1]
    cdef int32_t video
    with nogil:
        for row in range(lists.shape[0]):
            size = place_of(-1, &lists[row, 0], k)
            for spare in range(filler.shape[1]):
                video = filler[row, spare]
                if size == k or video < 0:
                    break
                if (
                    place_of(video, &lists[row, 0], size) == size
                    and place_of(video, &banned[row, 0], banned.shape[1]) == banned.shape[1]
                ):
                    lists[row, size] = video
                    size += 1


cdef inline Py_ssize_t place_of(int32_t wanted, const int32_t* values, Py_ssize_t size) noexcept nogil:
    """`size` if it is not there."""
    cdef Py_ssize_t place = 0
    while place < size and values[place] != wanted:
        place += 1
    return place
