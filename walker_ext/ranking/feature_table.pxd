"""The one table of the rankers' features. docs/ranking.md says what they mean.

Snapshots keep weights under these names, so a feature can be added anywhere, but not renamed.
"""

from walker_ext.state.tables cimport CHANNELS, FACETS, SCALES, VIEW_SCALES


cpdef enum Feature:  # a name stands for all the numbers up to the next name
    PRIOR  # the evidence, weighed by hand
    COUNT  # by scale and channel
    MIX = COUNT + SCALES * CHANNELS  # the link's part of its row; these four by scale
    MASS = MIX + SCALES
    VIEW_SHARE = MASS + SCALES
    ARRIVAL_SHARE = VIEW_SHARE + VIEW_SCALES
    ONWARD = ARRIVAL_SHARE + VIEW_SCALES
    EVIDENCE  # the prior, without regard to direction
    TWO_HOP
    RESEMBLANCE
    AGE
    IDLE
    VIEWS
    ENTRY_RATE  # the part of its plays that begin a visit
    SOURCE_AGE
    SAMPLING_BIAS  # what the affinity is relative to
    AFFINITY
    COSINE
    WATCH_RATIO  # the log of the part of it that viewers watch, over what is usual
    LINK_WATCH_RATIO  # the same, of those who came from the newest video
    CLICK_RATIO
    DURATION
    RELEASE_AGE  # 1 at its release, and halving each day
    IS_FOLLOWING_EPISODE
    IS_LATER_EPISODE
    RECENT_MIX  # from here on, only the history ranker has them
    FLAT_MIX
    SECOND_MIX
    BEST_MIX
    LINKED_FROM
    HISTORY_COUNT
    HISTORY_TWO_HOP
    HISTORY_AFFINITY
    HISTORY_COSINE
    OWN_PLAYS  # from here on, features that do not depend on whether the viewer's plays have been counted
    OWN_RECENCY
    IS_LAST
    REPEAT_RATE
    DEPTH
    RETURNS
    AUDIENCE_LIFT  # by facet
    LASTING_MIX = AUDIENCE_LIFT + FACETS
    AVOIDED_MIX
    NEAREST_COSINE
    TASTE_COSINE
    TAG_TASTE
    TAG_WATCH_RATIO
    IS_DUE
    IS_BEGUN
    FINISHED_EARLIER
    LEFT_HALFWAY
    BOUNCED
    IGNORED
    NEWEST_SKIPPED  # the part of the newest video that the viewer did not watch
    PAUSE
    FEATURES

cdef enum:
    LIST_FEATURES = RECENT_MIX


ctypedef struct Scaling:  # the ranker gets gain * log(1 + value / unit), or with no unit the value
    float unit
    float gain


cdef inline Scaling scaling_of(Feature feature) noexcept nogil:
    if feature in (COUNT, LINKED_FROM, HISTORY_COUNT, OWN_PLAYS):
        return Scaling(0.5, 1)
    if feature in (MIX, ONWARD, RECENT_MIX, FLAT_MIX, SECOND_MIX, BEST_MIX, AVOIDED_MIX):
        return Scaling(0.005, 1)
    if feature in (VIEW_SHARE, ARRIVAL_SHARE):
        return Scaling(0.003, 1)
    if feature in (EVIDENCE, TWO_HOP, HISTORY_TWO_HOP, LASTING_MIX):
        return Scaling(0.001, 1)
    if feature in (RESEMBLANCE, ENTRY_RATE):
        return Scaling(0.1, 1)
    if feature in (AGE, IDLE, SOURCE_AGE):
        return Scaling(3600, 0.25)
    if feature in (DEPTH, RETURNS, IGNORED):
        return Scaling(1, 1)
    if feature == MASS:
        return Scaling(10, 0.5)
    if feature == VIEWS:
        return Scaling(1, 0.5)
    if feature == REPEAT_RATE:
        return Scaling(0.05, 1)
    return Scaling(0, 1)


cdef inline bint is_trusted_at_first(int feature) noexcept nogil:
    """An untrained ranker's score is the sum of these."""
    return feature in (PRIOR, TAG_TASTE, TAG_WATCH_RATIO)
