"""A class opens one link within ten seconds, then each student moves a slider about every five seconds.

The server is started here, on loopback, and each student is a client of its WebSocket from an address of their own.
It is `glm-explorer --share`, or with --hosted `streamlit run app.py`.
Run: python -m benchmarks.classroom [--students 200] [--seconds 600] [--hosted]
"""

import argparse
import asyncio
import random
import re
import time
from ipaddress import IPv4Address

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

from tests.driving import LAUNCHER, serve

PAGE, LINK, PAUSE = "gamma", "data=airquality", 5
VERDICT = re.compile('class="verdict (?!busy)')


class Student:
    """A browser, as far as the server can tell. It also asks again for whatever the server has put off."""

    def __init__(self, socket):
        self.socket, self.link, self.slider, self.fragment, self.retry = socket, LINK, None, "", None
        self.has_verdict, self.page = False, ""

    async def ask(self, fragment="", ends=None):
        """Seconds until the whole answer is in. Raises if it holds an error, or a slider's has no table."""
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.query_string = PAGE, self.link
        request.rerun_script.fragment_id, request.rerun_script.is_auto_rerun = fragment, bool(fragment and not ends)
        request.rerun_script.page_script_hash = self.page
        if ends:
            request.rerun_script.widget_states.widgets.add(id=self.slider.id).double_array_value.data.extend(ends)
            self.has_verdict, self.retry = False, None
        start, has_table = time.perf_counter(), False
        await self.socket.send(request.SerializeToString())
        while not _is_last(message := ForwardMsg.FromString(await self.socket.recv())):
            element = message.delta.new_element
            assert not element.HasField("exception") and not element.HasField("alert"), element
            has_table |= '<table class="coefficients"' in element.html.body
            self.has_verdict |= bool(VERDICT.search(element.html.body))
            if element.slider.label.startswith("Range of temp"):
                self.slider, self.fragment = element.slider, message.delta.fragment_id
            if message.HasField("page_info_changed"):
                self.link = message.page_info_changed.query_string
            self.page = message.navigation.page_script_hash or self.page
            if message.HasField("auto_rerun"):
                self.retry = message.auto_rerun
        assert has_table or request.rerun_script.is_auto_rerun
        return time.perf_counter() - start

    async def wait(self, seconds):
        end = time.perf_counter() + seconds
        while not self.has_verdict and time.perf_counter() + self.retry.interval < end:
            await asyncio.sleep(self.retry.interval)
            await self.ask(self.retry.fragment_id)
        await asyncio.sleep(end - time.perf_counter())


def _is_last(message):
    return message.HasField("script_finished") and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN


async def attend(address, seed, seconds, delay):
    """For the opening and then each move: the seconds that it took, and whether a verdict came before the next."""
    rng, answers = random.Random(seed), []
    await asyncio.sleep(delay)
    url = f"{address.replace('http', 'ws')}/_stcore/stream"
    device = str(IPv4Address("127.0.1.0") + random.Random(-seed).randrange(1 << 16)), 0
    async with connect(url, subprotocols=["streamlit"], proxy=None, local_addr=device) as socket:
        student = Student(socket)
        elapsed = await student.ask()
        for _ in range(seconds // PAUSE):
            await student.wait(rng.uniform(0.6, 1.4) * PAUSE - elapsed)
            answers.append((elapsed, student.has_verdict))
            # No two ask for the same ends, so no fit is shared.
            ends = [student.slider.min + rng.uniform(1, 16), student.slider.max - rng.uniform(0, 12)]
            elapsed = await student.ask(student.fragment, ends)
    return [*answers, (elapsed, student.has_verdict)]


async def lecture(address, students, seconds):
    await attend(address, 0, 0, 0)  # the lecturer has opened the page already
    servers, sizes = psutil.Process().children(recursive=True), []
    everyone = asyncio.gather(
        *(attend(address, i, seconds, 10 * i / students) for i in range(students)), return_exceptions=True
    )
    while not everyone.done():
        sizes.append(sum(each.memory_info().rss for each in servers) / 1e6)
        await asyncio.sleep(1)
    answered = [times for times in everyone.result() if isinstance(times, list)]
    print(f"{students - len(answered)} of {students} students met an error")
    for error in {repr(each)[:300] for each in everyone.result() if not isinstance(each, list)}:
        print(f"  {error}")
    for name, times in (("opening", [t[0] for t in answered]), ("slider", [x for t in answered for x in t[1:]])):
        seconds_taken, whole = np.transpose(times)
        median, high = np.quantile(seconds_taken, [0.5, 0.99])
        within = f"{np.mean(seconds_taken <= 1):.1%} within 1 s; median {median:.2f} s, 99% {high:.2f} s"
        print(f"{name}: {within}; {whole.mean():.0%} with the verdict and the plots")
    tenths = np.array_split(np.array(answered)[:, 1:, 0], 10, axis=1)
    print("within 1 s, by tenths of the run:", *(f"{np.mean(part <= 1):.0%}" for part in tenths if part.size))
    print(
        f"memory: {sizes[len(sizes) // 2]:.0f} MB half way, {sizes[-1]:.0f} MB at the end, {max(sizes):.0f} MB at most"
    )


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--students", type=int, default=200)
    options.add_argument("--seconds", type=int, default=600)
    options.add_argument("--hosted", action="store_true")
    given = options.parse_args()
    with serve() if given.hosted else serve([*LAUNCHER, "--share", "--address=127.0.0.1"], "--port") as address:
        asyncio.run(lecture(address, given.students, given.seconds))
