"""The heap's blocks in bulk: for packing a heap, and for moving rows between heaps."""

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memmove

from walker_ext.state.heap cimport UNIT, block_units, heads, tails
from walker_ext.state.tables cimport Span, State, Tables

HEAP_UNIT = UNIT


def measure_blocks(const uint32_t[:] lengths, size_t width, uint32_t[::1] units):
    cdef Py_ssize_t i
    for i in range(lengths.shape[0]):
        units[i] = block_units(lengths[i], width)


def move_blocks(Tables source, Tables target, const uint32_t[::1] at, const uint32_t[::1] units):
    """Append blocks to the target's heap. Within one heap they must come in order of address."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(at.shape[0]):
            memmove(heads(&target.state, Span(target.state.header.heap_top, 0)),
                    heads(&source.state, Span(at[i], 0)), <size_t>units[i] * UNIT)
            target.state.header.heap_top += units[i]


def read_blocks(const uint8_t[::1] heap, const uint32_t[:, :] spans, uint8_t[:, ::1] all_heads,
                uint8_t[:, ::1] all_tails):
    """Copy the elements of those rows, one row after another. The outputs are [element, byte]."""
    cdef State s
    cdef Span row
    cdef size_t i, done = 0, head = all_heads.shape[1], tail = all_tails.shape[1]
    s.heap = <char*>&heap[0]
    for i in range(spans.shape[0]):
        row = Span(spans[i, 0], spans[i, 1])
        if row.length:
            memcpy(&all_heads[done, 0], heads(&s, row), row.length * head)
            if tail:
                memcpy(&all_tails[done, 0], tails(&s, row, tail), row.length * tail)
            done += row.length


def write_blocks(uint8_t[::1] heap, const uint32_t[:, :] spans, const uint8_t[:, ::1] all_heads,
                 const uint8_t[:, ::1] all_tails):
    """The reverse of `read_blocks`."""
    cdef State s
    cdef Span row
    cdef size_t i, done = 0, head = all_heads.shape[1], tail = all_tails.shape[1]
    s.heap = <char*>&heap[0]
    for i in range(spans.shape[0]):
        row = Span(spans[i, 0], spans[i, 1])
        if row.length:
            memcpy(heads(&s, row), &all_heads[done, 0], row.length * head)
            if tail:
                memcpy(tails(&s, row, tail), &all_tails[done, 0], row.length * tail)
            done += row.length
