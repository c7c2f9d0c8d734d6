"""The demo's script. Each finding is read from the published lists, so it says what did happen."""

import asyncio
import logging
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from stream_app.demo.broadcast import BATCH_SECONDS, Broadcast
from stream_app.demo.library import CATALOG
from stream_app.demo.screen import Screen
from stream_app.demo.site import PATH
from stream_app.demo.stage import Stage, open_stage
from stream_app.events import DEFAULT_PUBLISHER, EventLog
from stream_app.settings import Settings

ACT_PLAYS = 6000  # six seconds: long enough to read, and to see the lists move
FILE_CHUNK = 2000  # events sent at a time
FILE_STEPS = 8  # times that we let the lists catch up with a file, and show them
MAX_BACKLOG = 500_000  # events that may wait in memory meanwhile
EPISODE = (DEFAULT_PUBLISHER, "s01e02")
NEXT_EPISODE, PREVIOUS_EPISODE = "s01e03", "s01e01"
NEWS_CLIP = (DEFAULT_PUBLISHER, "news-1")
TRENDING = (DEFAULT_PUBLISHER, None)


def run_demo(settings: Settings, events: EventLog | None, *, kafka: bool) -> None:
    """Stream the generated audience, or `events`. With `settings.http`, go on until interrupted."""

    has_player = bool(settings.http) and events is None  # a log's videos have nothing to play

    async def perform() -> None:
        task = asyncio.current_task()
        assert task
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with open_stage(settings, kafka=kafka, has_player=has_player) as stage:
            with Screen(stage.board) as screen:
                show = _Show(settings, stage, screen, has_player)
                await (show.of_audience() if events is None else show.of_file(events))

    # The worker's routine lines would break into the show. The broker's tell of a download.
    logging.getLogger("stream_app").setLevel(logging.WARNING)
    logging.getLogger("stream_app.streaming.kafka.local_broker").setLevel(logging.INFO)
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(perform())


class _Show:
    def __init__(self, settings: Settings, stage: Stage, screen: Screen, has_player: bool) -> None:
        self._has_player = has_player
        self._settings, self._stage, self._screen, self._board = settings, stage, screen, stage.board
        # The worker runs until we stop it, so this ends early only with its fault.
        self._running = asyncio.ensure_future(stage.worker.wait())
        self._invite()

    async def of_audience(self) -> None:
        broadcast = Broadcast(self._stage.sender, self._settings.seed, has_media=self._has_player)
        self._screen.learn_titles(CATALOG)
        await self._series(broadcast)
        await self._story(broadcast)
        if not self._settings.http:
            self._screen.chapter(
                "Next:", "`cowatch demo --serve` for the console and a player; `--events FILE` for your log."
            )
            return
        self._invite()
        self._screen.follow([EPISODE, TRENDING] if self._screen.is_live else [])
        while True:
            await self._beat(broadcast)
            if broadcast.story_is_due:
                self._screen.learn_titles([broadcast.break_story()])

    async def of_file(self, events: EventLog) -> None:
        screen = self._screen
        screen.chapter(f"{events.count:,} events", "go through the worker. Lists of the most watched videos:")
        plays: Counter[tuple[str, str]] = Counter()
        step, settled_at = min(events.count // FILE_STEPS, MAX_BACKLOG), 0
        for batch in events.batches():
            for start in range(0, len(batch), FILE_CHUNK):
                chunk = batch[start : start + FILE_CHUNK]
                played = chunk.plays()
                plays.update(zip(played.publisher, played.video, strict=True))
                await asyncio.to_thread(self._stage.sender.send_events, chunk)
                screen.plays += len(chunk)
                if screen.plays > settled_at + step or screen.plays == events.count:
                    screen.follow([key for key, _ in plays.most_common(2)])
                    await self._settle()
                    settled_at = screen.plays
        screen.hold()
        screen.finding(f"{self._board.published:,} lists were published for {len(plays):,} videos.")
        if self._settings.http:
            self._invite()
            await self._running

    async def _series(self, broadcast: Broadcast) -> None:
        screen, board = self._screen, self._board
        screen.chapter(
            "1. A catalogue.", f"{len(CATALOG)} videos and no plays: lists can go only by titles and tags."
        )
        screen.follow([EPISODE], spotlight=NEXT_EPISODE)
        await self._settle()
        screen.hold()

        screen.chapter("2. An audience.", "What viewers really watch next takes over from the titles.")
        screen.follow([EPISODE], spotlight=NEXT_EPISODE)
        await self._act(broadcast)
        scores = {neighbor.video_id: neighbor.score for neighbor in board.neighbors(EPISODE)}
        leads = "leads" if board.place(EPISODE, NEXT_EPISODE) == 1 else "does NOT lead"
        forward, back = scores.get(NEXT_EPISODE, 0), scores.get(PREVIOUS_EPISODE, 0)
        screen.finding(
            f"Episode 2 {leads} to episode 3 (score {forward:.2f}; back to episode 1: {back:.2f})."
        )

    async def _story(self, broadcast: Broadcast) -> None:
        screen, board = self._screen, self._board
        story, broke = broadcast.break_story(), time.monotonic()
        screen.learn_titles([story])
        screen.chapter("3. A new video.", f'"{story.title}" draws viewers.')
        screen.follow([NEWS_CLIP, TRENDING], spotlight=story.video_id)
        listed_after: list[float] = []

        def look() -> None:
            if not listed_after and any(board.places(story.video_id)):
                listed_after.append(time.monotonic() - broke)

        await self._act(broadcast, look)
        if not listed_after:
            screen.finding("The new video has entered no list.")
            return
        places = board.places(story.video_id)
        screen.finding(
            f"The new video entered the lists in {listed_after[0]:.1f} s. "
            f"It is in {sum(map(bool, places))} of {len(places)} and tops {places.count(1)}."
        )

    async def _act(self, broadcast: Broadcast, look: Callable[[], None] = lambda: None) -> None:
        end = broadcast.plays + ACT_PLAYS
        while broadcast.plays < end:
            await self._beat(broadcast)
            look()
        await self._settle()
        look()
        self._screen.hold()

    async def _beat(self, broadcast: Broadcast) -> None:
        await asyncio.to_thread(broadcast.send_batch)
        if self._running.done():
            self._running.result()
        self._screen.plays = broadcast.plays
        self._screen.refresh()

    async def _settle(self) -> None:
        """Until the lists know all that was sent, and the board has them."""
        await self._stage.worker.idle()
        published = None
        while published != self._board.published:
            published = self._board.published
            await asyncio.sleep(2 * BATCH_SECONDS)
        self._screen.refresh()

    def _invite(self) -> None:
        if self._settings.http:
            self._screen.chapter("The console", f"is at {self._stage.worker.url} until you press Ctrl-C.")
        if self._has_player:
            self._screen.chapter("An example player", f"is at {self._stage.worker.url}{PATH}")
