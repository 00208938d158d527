"""The same scoring as an ordinary Faust agent, under Faust's own `exactly_once`."""

import argparse
import asyncio
import tempfile

import faust

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.storage.model_file import load


async def serve(options, folder):
    app = faust.App(
        options.group,
        broker=f"kafka://{options.broker}",
        datadir=folder,
        processing_guarantee="exactly_once",
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        broker_session_timeout=6,
        broker_heartbeat_interval=1,
        loop=asyncio.get_running_loop(),
    )
    scorer = Scorer(load(options.model))
    verdicts, dead_letters = app.topic(options.output), app.topic(options.dead_letter, allow_empty=True)

    @app.agent(app.topic(options.input, allow_empty=True))
    async def score(stream):
        async for event in stream.events():
            key, value = event.message.key, event.message.value
            events = scorer.decode([value])
            if events.problems:
                headers = {"fraudscore-reason": events.problems[0].reason.encode()}
                await dead_letters.send(key=key, value=value, headers=headers)
            else:
                await verdicts.send(key=key, value=scorer.score(events).json_lines().rstrip())

    await app.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    for name in "broker", "input", "output", "dead-letter", "group", "metrics-port":
        parser.add_argument(f"--{name}")
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(serve(parser.parse_args(), temporary))
