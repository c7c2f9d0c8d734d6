"""The inner loops of the backtest's baselines."""

import numpy as np

from libc.math cimport INFINITY, exp, log, log1p, pow, sqrt
from libc.stdint cimport int32_t, int64_t

from walker_ext.selection cimport MAX_SCORES, select_best

cdef enum:
    SPARE_LEADERS = 50  # kept beyond k, so that exclusions seldom force a scan of the whole row
    RECENT_SESSIONS = 500  # of each video of a history, among which V-SKNN looks for neighbours


cdef class ExcludedVideos:
    """The videos that each query may not be given, with a test that takes one step."""

    cdef const int32_t[::1] videos
    cdef const int64_t[::1] start, stop
    cdef int64_t[::1] marked_by  # for each video, the last query that excluded it

    def __init__(self, exclusions, Py_ssize_t video_count):
        self.videos, self.start, self.stop = exclusions
        self.marked_by = np.full(video_count, -1, np.int64)

    cdef void mark(self, Py_ssize_t query) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.start[query], self.stop[query]):
            self.marked_by[self.videos[i]] = query


def running_leaders(
    const int64_t[::1] row_starts,
    const int32_t[::1] cell_row,
    const int32_t[::1] cell_video,
    const int32_t[::1] cells,
    const double[::1] log_weights,
    const int32_t[::1] query_rows,
    const int64_t[::1] query_after,
    exclusions,
    Py_ssize_t video_count,
    Py_ssize_t k,
):
    lists = np.full((query_rows.shape[0], k), -1, np.int32)
    cdef int32_t[:, ::1] out = lists
    cdef ExcludedVideos excluded = ExcludedVideos(exclusions, video_count)
    cdef Py_ssize_t rows = row_starts.shape[0] - 1
    cdef Py_ssize_t depth = k + min((exclusions.stop - exclusions.start).max(initial=0), SPARE_LEADERS)
    cdef int32_t[:, ::1] leaders = np.empty((rows, depth), np.int32)  # cells, heaviest first
    cdef int32_t[::1] sizes = np.zeros(rows, np.int32)
    cdef double[::1] total = np.full(cell_row.shape[0], -np.inf)
    cdef Py_ssize_t query, place, added = 0
    cdef int32_t row, cell, size

    with nogil:
        for query in range(query_rows.shape[0]):
            while added < query_after[query]:
                cell = cells[added]
                row = cell_row[cell]
                total[cell] = log_add(total[cell], log_weights[added])
                sizes[row] = promote(&leaders[row, 0], sizes[row], depth, cell, &total[0])
                added += 1
            excluded.mark(query)
            row, size = query_rows[query], 0
            for place in range(sizes[row]):
                if size < k and excluded.marked_by[cell_video[leaders[row, place]]] != query:
                    out[query, size] = leaders[row, place]
                    size += 1
            if size < k and sizes[row] == depth:
                size = 0
                for cell in range(row_starts[row], row_starts[row + 1]):
                    if total[cell] > -INFINITY and excluded.marked_by[cell_video[cell]] != query:
                        size = promote(&out[query, 0], size, k, cell, &total[0])
            for place in range(size):
                out[query, place] = cell_video[out[query, place]]
    return lists


def session_knn(
    sessions,
    histories,
    const int32_t[::1] query_viewer,
    const int64_t[::1] query_after,
    exclusions,
    Py_ssize_t k,
    int32_t neighbors,
    double decay,
    bint idf,
):
    cdef const int32_t[::1] play_session = sessions.play_session, play_video = sessions.play_video
    cdef const int32_t[::1] session_viewer = sessions.viewer, publisher = sessions.video_publisher
    cdef const int32_t[::1] videos_of = sessions.videos_of, sessions_of = sessions.sessions_of
    cdef const int64_t[::1] session_start = sessions.session_start, video_start = sessions.video_start
    cdef const int32_t[::1] history = histories.videos
    cdef const int64_t[::1] history_start = histories.start, history_stop = histories.stop
    cdef Py_ssize_t session_count = session_viewer.shape[0], video_count = publisher.shape[0]
    cdef ExcludedVideos excluded = ExcludedVideos(exclusions, video_count)
    lists = np.full((query_viewer.shape[0], k), -1, np.int32)
    cdef int32_t[:, ::1] out = lists

    # What has been played so far: of each session, of each video, and the sessions of each publisher.
    cdef int32_t[::1] length = np.zeros(session_count, np.int32), plays = np.zeros(video_count, np.int32)
    cdef int32_t[::1] begun = np.zeros(video_count, np.int32)
    # For one query. `place_in_candidates` and `score` are left as they were found.
    cdef int32_t[::1] place_in_candidates = np.full(session_count, -1, np.int32)
    cdef int64_t[::1] read_by = np.full(video_count, -1, np.int64)
    cdef int32_t[::1] scored = np.empty(video_count, np.int32)
    cdef double[::1] score = np.zeros(video_count)
    cdef int32_t candidates[MAX_SCORES]
    cdef int32_t nearest[MAX_SCORES]
    cdef float similarity[MAX_SCORES]
    cdef float recency[MAX_SCORES]  # the weight of the latest video that a candidate shares
    cdef Py_ssize_t query, steps, i, j, end, added = 0
    cdef int32_t session, video, place, candidate_count, scored_count, size
    cdef double weight

    with nogil:
        for query in range(query_viewer.shape[0]):
            while added < query_after[query]:
                session, video = play_session[added], play_video[added]
                begun[publisher[video]] += length[session] == 0
                length[session] += 1
                plays[video] += 1
                added += 1

            candidate_count = 0
            for steps in range(1, history_stop[query] - history_start[query] + 1):
                video = history[history_stop[query] - steps]
                if read_by[video] == query:
                    continue
                read_by[video] = query
                weight, end = pow(steps, -decay), video_start[video] + plays[video]
                for i in range(end - 1, end - 1 - min(plays[video], RECENT_SESSIONS), -1):
                    session = sessions_of[i]
                    place = place_in_candidates[session]
                    if place >= 0:
                        similarity[place] += weight
                    elif candidate_count < MAX_SCORES and session_viewer[session] != query_viewer[query]:
                        place_in_candidates[session] = candidate_count
                        candidates[candidate_count] = session
                        similarity[candidate_count] = recency[candidate_count] = weight
                        candidate_count += 1
            for place in range(candidate_count):
                place_in_candidates[candidates[place]] = -1
                similarity[place] /= sqrt(length[candidates[place]])

            scored_count = 0
            for i in range(select_best(similarity, candidate_count, neighbors, nearest)):
                place = nearest[i]
                session, weight = candidates[place], <double>similarity[place] * recency[place]
                for j in range(session_start[session], session_start[session] + length[session]):
                    video = videos_of[j]
                    if score[video] == 0:
                        scored[scored_count] = video
                        scored_count += 1
                    score[video] += weight

            excluded.mark(query)
            size = 0
            for i in range(scored_count):
                video = scored[i]
                if excluded.marked_by[video] != query:
                    if idf:
                        score[video] *= log(1 + <double>begun[publisher[video]] / plays[video])
                    size = promote(&out[query, 0], size, k, video, &score[0])
            for i in range(scored_count):
                score[scored[i]] = 0
    return lists


def fill_lists(int32_t[:, ::1] lists, const int32_t[:, ::1] filler):
    cdef Py_ssize_t row, size, spare, k = lists.shape[1]
    cdef int32_t video
    with nogil:
        for row in range(lists.shape[0]):
            size = place_of(-1, &lists[row, 0], k)
            for spare in range(filler.shape[1]):
                video = filler[row, spare]
                if size == k or video < 0:
                    break
                if place_of(video, &lists[row, 0], size) == size:
                    lists[row, size] = video
                    size += 1


cdef inline double log_add(double a, double b) noexcept nogil:
    if a < b:
        a, b = b, a
    return a if b == -INFINITY else a + log1p(exp(b - a))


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


cdef inline Py_ssize_t place_of(int32_t wanted, const int32_t* values, Py_ssize_t size) noexcept nogil:
    """`size` if it is not there."""
    cdef Py_ssize_t place = 0
    while place < size and values[place] != wanted:
        place += 1
    return place
