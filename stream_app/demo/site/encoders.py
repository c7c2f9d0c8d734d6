"""The least of PNG, H.264 and MP4 that a browser takes, so that the demo needs no encoder.

H.264 lets a macroblock of 16 by 16 pixels be stored raw (I_PCM), or be left as in the frame before (P_Skip).
The names in comments are those of ITU-T H.264, section 7.3, and of ISO/IEC 14496-12.
"""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from stream_app.demo.site.scenes import HEIGHT, WIDTH, Picture

_BLOCK = 16
_ROWS, _COLUMNS = HEIGHT // _BLOCK, WIDTH // _BLOCK
_TO_YUV = np.array([[65.48, -37.8, 112], [128.55, -74.2, -93.79], [24.97, 112, -18.21]]) / 255  # BT.601
_YUV_ZERO = np.array([16, 128, 128])
_PROFILE = bytes([66, 0xC0, 31])  # Constrained Baseline, level 3.1
_SEQUENCE_UNIT, _PICTURE_UNIT, _KEY_FRAME_UNIT, _FRAME_UNIT = 0x67, 0x68, 0x65, 0x41
_RAW_IN_KEY_FRAME, _RAW_IN_FRAME = 25, 30  # mb_type
_UNIT_MATRIX = struct.pack(">9I", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)


def encode_png(picture: Picture) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + row.tobytes() for row in picture)  # each with no filter
    header = struct.pack(">2I5B", WIDTH, HEIGHT, 8, 2, 0, 0, 0)  # 8-bit RGB
    chunks = (b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


def encode_mp4(frames: Iterable[Picture], per_second: int) -> bytes:
    """A silent clip. Only its first frame is a key frame."""
    samples = [struct.pack(">I", len(unit)) + unit for unit in _slices(frames)]
    brand, sizes = _box(b"ftyp", b"isom", bytes(4), b"isomavc1"), list(map(len, samples))
    start = len(brand) + len(_movie(sizes, per_second, 0)) + len(_box(b"mdat"))
    return brand + _movie(sizes, per_second, start) + _box(b"mdat", *samples)


def _slices(frames: Iterable[Picture]) -> Iterator[bytes]:
    """One for each frame, with the macroblocks that changed."""
    before = None
    for number, frame in enumerate(frames):
        # first_mb_in_slice, slice_type, pic_parameter_set_id, frame_num; the defaults for references and
        # for the quantiser; and no deblocking.
        is_key = before is None
        bits = _golomb(0, 7 if is_key else 5, 0) + f"{number % 256:08b}" + ("100" if is_key else "000")
        bits += _golomb(0, 1)
        differs = np.ones(frame.shape, np.bool_) if is_key else frame != before
        changed = differs.reshape(_ROWS, _BLOCK, -1).any(axis=1).reshape(_ROWS * _COLUMNS, -1).any(axis=1)
        places, parts, done = np.flatnonzero(changed).tolist(), [], 0
        for place, block in zip(places, _raw_blocks(frame, places), strict=True):
            bits += _golomb(_RAW_IN_KEY_FRAME) if is_key else _golomb(place - done, _RAW_IN_FRAME)
            parts += [_padded(bits), block.tobytes()]
            bits, done = "", place + 1
        if skipped := _ROWS * _COLUMNS - done:
            bits += _golomb(skipped)
        yield _unit(_KEY_FRAME_UNIT if is_key else _FRAME_UNIT, b"".join(parts), bits)
        before = frame


def _raw_blocks(frame: Picture, places: list[int]) -> Picture:
    """For each: 256 samples of Y, then 64 of U and 64 of V."""
    rows, columns = np.divmod(np.array(places, np.intp), _COLUMNS)
    yuv = frame.reshape(_ROWS, _BLOCK, _COLUMNS, _BLOCK, 3)[rows, :, columns] @ _TO_YUV + _YUV_ZERO
    colour = yuv[..., 1:].reshape(-1, 8, 2, 8, 2, 2).mean(axis=(2, 4)).transpose(0, 3, 1, 2)
    return np.hstack([yuv[..., 0].reshape(-1, 256), colour.reshape(-1, 128)]).round().astype(np.uint8)


def _parameter_sets() -> bytes:
    """The body of the box `avcC`."""
    # Set 0: frame_num has 8 bits, frames are shown in order and refer to one other, and none is cropped.
    sequence = _golomb(0, 4, 2, 1) + "0" + _golomb(_COLUMNS - 1, _ROWS - 1) + "1100"
    # Set 0: CAVLC, and every default, but that a slice may turn deblocking off.
    picture = _golomb(0, 0) + "00" + _golomb(0, 0, 0) + "000" + _golomb(0, 0, 0) + "100"
    sps, pps = _unit(_SEQUENCE_UNIT, _PROFILE, sequence), _unit(_PICTURE_UNIT, b"", picture)
    return b"\1%b\xff\xe1%b%b\1%b%b" % (_PROFILE, len(sps).to_bytes(2), sps, len(pps).to_bytes(2), pps)


def _golomb(*numbers: int) -> str:
    """The Exp-Golomb codes, ue(v)."""
    return "".join(f"{number + 1:0{2 * (number + 1).bit_length() - 1}b}" for number in numbers)


def _padded(bits: str) -> bytes:
    return (int(bits, 2) << -len(bits) % 8).to_bytes(-(-len(bits) // 8))


def _unit(kind: int, data: bytes, last_bits: str) -> bytes:
    """A NAL unit, with its stop bit, and with no bytes that look like a start code."""
    return bytes([kind]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", data + _padded(last_bits + "1"))


def _movie(sizes: list[int], per_second: int, start: int) -> bytes:
    """The box `moov`: one track, whose samples lie together from `start`. Time is counted in frames."""
    count = len(sizes)
    entry = struct.pack(">6xH16x2H2I4xH32xHh", 1, WIDTH, HEIGHT, 72 << 16, 72 << 16, 1, 24, -1)
    table = _box(
        b"stbl",
        _box(b"stsd", _words(0, 1), _box(b"avc1", entry, _box(b"avcC", _parameter_sets()))),
        _box(b"stts", _words(0, 1, count, 1)),
        _box(b"stss", _words(0, 1, 1)),
        _box(b"stsc", _words(0, 1, 1, count, 1)),
        _box(b"stsz", _words(0, 0, count, *sizes)),
        _box(b"stco", _words(0, 1, start)),
    )
    in_this_file = _box(b"dinf", _box(b"dref", _words(0, 1), _box(b"url ", _words(1))))
    media = _box(
        b"mdia",
        _box(b"mdhd", _words(0, 0, 0, per_second, count, 0x55C4_0000)),  # the language is "und"
        _box(b"hdlr", bytes(8), b"vide", bytes(13)),
        _box(b"minf", _box(b"vmhd", _words(1, 0, 0)), in_this_file, table),
    )
    size = _words(WIDTH << 16, HEIGHT << 16)
    track = _box(b"tkhd", _words(3, 0, 0, 1, 0, count), bytes(16), _UNIT_MATRIX, size)
    timing = _words(0, 0, 0, per_second, count, 1 << 16, 1 << 24, 0, 0)  # at normal speed and volume
    return _box(
        b"moov", _box(b"mvhd", timing, _UNIT_MATRIX, bytes(24), _words(2)), _box(b"trak", track, media)
    )


def _box(kind: bytes, *parts: bytes) -> bytes:
    return _words(8 + sum(map(len, parts))) + kind + b"".join(parts)


def _words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)
