"""The layout of a shard's model. All its publishers share these tables; a slot is an index into one.

Snapshots describe these declarations and are loaded by name, so fields, rows and flags can be added anywhere.
To rename, drop or retype one, add a step to stream_app/storage/layout/migrations.py.
"""

from libc.math cimport logf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from walker_ext.embeddings.walks cimport Choice, Row


cdef enum:
    SCALES = 3  # links are counted at three half-lives
    VIEW_SCALES = 5  # and views at two more, which take no room per link
    FAST = 0
    DAILY = 1
    SLOW = 2
    HOURLY = 3
    FORTNIGHTLY = 4
    EPOCH = 8 * 3600  # 32 of the shortest half-life, which a float holds with room to spare
    FADE_EPOCHS = 16384  # 15 years: a longer silence fades no further, so that no row loses its order
    CHANNELS = 4  # how B came after A, or before it
    FORWARD = 0
    REVERSE = 1
    SKIP = 2
    REVERSE_SKIP = 3
    FACETS = 2  # country and device

    REACH = 8  # a play is linked from this many plays before it
    HISTORY = 12  # plays that the history ranker looks at
    TRAIL = 24  # the end of a history that links are made from: REACH plays, and 16 for a late one to land in
    FULL_STRENGTH_GAP = 1800  # seconds; beyond it a link weakens with the square root of the gap
    PLACES = 20  # of a shown list that count
    MAX_TIMES = 4  # plays of one video in a row that the history ranker tells apart
    STRONGEST = 16  # links per video that two-hop paths follow
    WALKED = 8  # of those, the ones that walks follow
    TRENDING_POOL = 128  # above the longest list
    NEGATIVES_PER_VIDEO = 8
    SIZE_CLASSES = 256

cpdef enum VideoRow:  # ROW_TYPES in tables.pyx says what each row holds
    SHOWN  # the list as last published
    SHOWN_SIMILAR
    LINKS  # with a Link
    TOP  # the STRONGEST links, with a float: that link's part of the row
    NEAR  # best by embedding score at the last search
    ALIKE  # with a float: the similarity of their metadata
    PINNED
    BLOCKED
    NEXT_EPISODE  # the next one that is available, if any; an unavailable episode has this row too
    PREVIOUS_EPISODE
    NAME  # the id, as JSON
    RULES  # the JSON members that a neighbour carries for its rules
    COUNTRIES  # hashes
    TAGS  # hashes
    ATTRIBUTES  # Fields: see attributes.pxd
    AUDIENCE  # hashed countries and devices, with a float count
    LINK_OUTCOMES  # for its most used links: how far the plays that came by each one got
    VIDEO_ROWS

cpdef enum PublisherRow:
    SHOWN_TRENDING
    TRENDING  # best first
    MEMBERS
    NEGATIVE_TABLE  # a sample of recent plays, from which skip-gram draws negatives
    PUBLISHER_NAME
    PUBLISHER_AUDIENCE
    LIST_NETWORK
    HISTORY_NETWORK
    BEST_BY_TAG  # each with a tag's hash, by which the row is sorted; a tag's best video comes first
    TRIALS  # new videos that are being tried out
    PUBLISHER_ROWS

cpdef enum ViewerRow:
    VIEWER_HISTORY  # oldest first
    VIEWER_FEEDBACK  # in order of arrival
    LINKED_IDS  # hashes of the anonymous ids whose histories the viewer has taken over
    VIEWER_ROWS

cpdef enum Flag:
    DUE = 1  # in the queue
    TOUCHED = 2  # its links changed, so it is walked from
    URGENT = 4  # bypasses the tick's budget
    FORCED = 8  # published even if its ids stand as they were
    UNAVAILABLE = 16
    ACTIVE = 32  # a publisher in this tick's queue
    FROZEN = 64
    POOLED = 128  # a video in its publisher's TRENDING row
    ON_TRIAL = 256  # a video in its publisher's TRIALS row

cpdef enum ViewerFlag:
    SHORTENED = 1  # the history has lost steps to its limit
    IDENTIFIED = 2  # a known viewer, whose history nobody can take over
    CLAIMED = 4  # an anonymous id that a known viewer has taken over

cpdef enum Objective:
    NEXT_PLAY
    WATCH_TIME
    AUTOMATIC  # watch time for a play whose progress is known

cdef enum:  # Step.flags
    REPEATS = 3  # a count: further plays straight after the first
    AUTOPLAYED = 4
    SAME_LINK = 8  # adds nothing to the graph, but still shows the history ranker what viewers do
    FLOOD = 16
    DUPLICATE = SAME_LINK | FLOOD
    FINISHED_BEFORE = 32  # by an earlier step, which has been dropped

cdef enum:  # Feedback.kind
    WAS_SHOWN
    LIKED
    DISLIKED

cpdef enum Scoring:
    BY_RANKER
    BY_COUNTS
    BY_EMBEDDINGS
    BY_TRENDING
    BY_SIMILARITY
    BY_COSINE  # for vectors from `cowatch embed`, which come with no graph

cpdef enum Reason:
    WATCHED_NEXT
    WATCHED_LATER
    WATCHED_BEFORE
    WATCHED_AGAIN
    TWO_STEPS
    EMBEDDING
    METADATA
    IS_TRENDING
    IS_PINNED
    IS_NEXT_EPISODE
    UNFINISHED
    TASTE
    IS_NEW
    SIMILAR

cpdef enum Kind:  # of published list
    UP_NEXT_LIST
    SIMILAR_LIST
    TRENDING_LIST


ctypedef struct Span:  # a row on the heap
    uint32_t at
    uint32_t length

ctypedef struct Link:
    float count[SCALES][CHANNELS]  # scaled to the epoch of the row's video

ctypedef struct Moment:
    int32_t epoch
    float gain[VIEW_SCALES]  # since the start of the epoch

ctypedef struct Tally:
    int64_t epoch  # see decay.pxd
    double views[VIEW_SCALES]
    double arrivals[VIEW_SCALES]  # views that came by a link

ctypedef struct Outcomes:  # of plays whose progress is known, and of likes and dislikes
    float plays
    float watched  # the sum of their parts watched

ctypedef struct Exposure:
    float attention  # showings, each weighted by its place
    float clicks

ctypedef struct Identity:  # how a Video and a Viewer both begin
    uint64_t key
    double latest  # event time
    int32_t publisher  # -1 in a free slot
    uint32_t flags

ctypedef struct Video:
    Identity id
    Tally tally
    float newcomers[VIEW_SCALES]  # the part of the views that came from viewers with no reputation
    Outcomes outcomes
    Exposure exposure
    double born  # event time of the first play; 0 before it
    double duration  # seconds; 0 if unknown
    double released  # when it came out; 0 if unknown
    double expires  # when it stops being available; 0 for never
    uint32_t series  # a hash of its name; 0 if none
    uint32_t episode  # rises along the series, over seasons too; 0 if none
    float departures  # plays that followed it since NEXT_EPISODE last changed
    float departures_to_next  # those that were of that episode
    float repeats  # plays straight after itself, at the slow half-life
    float change  # weight of the links added since its list was ranked
    uint32_t serial  # tells it from earlier holders of its slot
    uint32_t queued_at  # the header's `ticks` when it became due
    uint32_t ranked_at  # the publisher's `plays` when its list was ranked
    uint32_t walked  # ticks in which walks began here
    int32_t label  # in the publisher's HNSW index, plus one
    int32_t last_example  # the last uncounted play that followed it, plus one
    Span rows[<int>VIDEO_ROWS]

ctypedef struct Step:  # one play in a history, with its heartbeats and repeats. See viewers/history.pxd
    uint32_t second  # of its start
    int32_t video  # -1 if it was evicted or forgotten
    uint32_t timing  # the start's millisecond, and above it the seconds until the last heartbeat
    uint16_t play  # hash of the play's id; 0 if unknown
    uint8_t progress  # percent, plus one; 0 if unknown
    uint8_t flags

ctypedef struct Feedback:  # a viewer's verdict on a video, or a showing of it to them
    int32_t video
    uint32_t second
    uint16_t millisecond
    uint8_t kind
    uint8_t place  # from 1, in the list that was shown

ctypedef struct Viewer:
    Identity id
    uint32_t serial  # the header's two counts, as of the viewer's last event
    uint32_t evictions
    Span rows[<int>VIEWER_ROWS]

ctypedef struct Publisher:
    uint64_t random
    double clock  # the time of its latest counted play
    double as_of  # its lists are stamped no earlier
    double refreshed_at  # its clock when stale lists last had a turn
    double max_gap
    double history_age  # seconds
    double usual_duration  # of what is played; 0 if unknown
    Tally tally
    Tally established  # the part of that tally that came from viewers with a reputation
    Outcomes outcomes
    Exposure exposure
    float place_biases[PLACES]  # what the history ranker has learned that each place adds to a score
    float trial_share
    int64_t events
    int64_t events_counted  # those whose plays are no longer queued
    int64_t viewers
    int64_t edges
    int64_t entries
    int64_t predictions
    int64_t hits
    uint32_t plays  # wraps; only differences are used
    uint32_t plays_refreshed  # those that have paid for refreshing lists
    uint32_t plays_pooled  # `plays` when BEST_BY_TAG was last made
    uint32_t pool_cursor  # into MEMBERS, for trying videos for BEST_BY_TAG in turn
    float example_credit  # towards the history ranker's next example
    uint32_t cursor  # into MEMBERS, for refreshing lists in turn
    uint32_t flags
    int32_t list_size
    int32_t max_links
    int32_t max_videos
    int32_t scoring
    int32_t objective
    int32_t history_size
    int64_t negative_cursor  # plays so far; its hash picks the entry that the next one replaces
    int64_t approximate_from  # videos, for search through HNSW
    Span rows[<int>PUBLISHER_ROWS]

ctypedef struct Play:  # what an event adds to the graph, or takes back from it, at the next tick
    double time
    Moment moment  # of `time`; set when it is counted
    int64_t publisher
    int32_t video
    float weight  # negative to take back
    float example  # its weight as an example for the rankers
    float reputation  # of its viewer, from 0 to 1
    Outcomes outcome  # what it changes in its video's and its link's
    int32_t viewer
    int32_t previous_example  # from the same source, plus one
    uint32_t facets[FACETS]
    int32_t before[HISTORY]  # newest first
    float strength[REACH]  # of the link from each of `before`
    uint8_t times[HISTORY]
    uint16_t depth  # of `before`
    uint16_t is_first  # the first event of a play: no heartbeat, and no correction
    uint8_t is_autoplay
    uint8_t place  # from 1, in the list that it was chosen from; 0 if unknown

ctypedef struct Pick:  # one neighbour of a list
    int32_t video
    float score
    int32_t reason

ctypedef struct SlotCounts:
    int32_t limit
    int32_t used  # slots ever handed out
    int32_t free
    uint32_t mask  # buckets in use, less one

ctypedef struct Header:
    SlotCounts videos
    SlotCounts viewers
    uint64_t heap_top
    uint64_t heap_free
    uint32_t free_blocks[SIZE_CLASSES]
    uint64_t ticks
    uint32_t serial
    uint32_t evictions  # videos freed so far
    int32_t plays  # lengths of the three queues
    int32_t due
    int32_t active
    int64_t publishers  # slots ever handed out

ctypedef struct Directory:  # from (publisher, key) to slot
    SlotCounts* counts
    uint64_t* buckets
    int32_t* free
    char* records
    size_t stride

ctypedef struct State:
    Header* header
    char* heap
    Publisher* publishers
    Video* videos
    Viewer* viewers
    Directory video_directory
    Directory viewer_directory
    Play* plays
    int32_t max_plays
    int32_t* due
    int32_t* active
    Row* walk_rows
    Choice* walk_choices  # WALKED per video
    float* inputs
    float* outputs
    float* rates
    int32_t* negative_counts  # each video's entries in the NEGATIVE_TABLE row
    float* biases  # their log, which undoes that row's say in a video's score
    int32_t dimensions  # 0 without embeddings
    const float* fade  # see decay.pxd


cdef class Tables:
    cdef State state
    cdef object arrays


cdef inline double half_life(int scale) noexcept nogil:
    """In seconds. News lives by the fast one, and a catalogue of courses by the slow one."""
    cdef double[VIEW_SCALES] hours = [0.25, 24, 365 * 24, 2, 14 * 24]
    return 3600 * hours[scale]


cdef inline void make_due(State* s, int32_t slot, uint32_t flags) noexcept nogil:
    cdef Video* video = s.videos + slot
    if not video.id.flags & DUE:
        video.queued_at = s.header.ticks
        s.due[s.header.due] = slot
        s.header.due += 1
    video.id.flags |= DUE | flags


cdef inline void add_negatives(State* s, int32_t slot, int32_t entries) noexcept nogil:
    s.negative_counts[slot] += entries
    s.biases[slot] = logf(s.negative_counts[slot] + 0.5)


cdef inline void make_active(State* s, int32_t publisher) noexcept nogil:
    if not s.publishers[publisher].flags & ACTIVE:
        s.publishers[publisher].flags |= ACTIVE
        s.active[s.header.active] = publisher
        s.header.active += 1
