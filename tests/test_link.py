"""The link and the session, through the UART pins of the simulated iCEBreaker."""

from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axoncore.boards.board import find_board
from axoncore.boards.design import design_hash
from axoncore.device import Device
from axoncore.link import Link, Silence, StateLost
from axoncore.model.betas import with_beta
from axoncore.model.errors import GatewareError, LinkError
from axoncore.model.golden import Golden
from axoncore.model.program import Region
from axoncore.model.protocol import (
    CYCLES_ADDRESS,
    MODEL_REGIONS,
    Command,
    Identity,
    decode_frame,
    encode_frame,
)
from axoncore.model.sequences import Sequences
from axoncore.requests import ARM, Backlog, Request, clear, read, write
from axoncore.sim.board import SimulatedBoard
from axoncore.suite import graph_of
from axoncore.targets import Target

from .faults import KINDS, BadCable, forgetless_graph, soak
from .model.networks import model_of, random_gated, random_layer, random_reflectron

BOARD = find_board()


def inputs_for(graph, rng, steps):
    return rng.integers(-4096, 4096, (steps, graph.inputs))


def test_the_gateware_reports_what_it_is(link):
    assert link.identity == Identity(
        spec=BOARD.spec,
        cells="ice40",
        clock_hz=48_000_000,
        baud=3_000_000,
        design=design_hash(BOARD.spec, "ice40"),
        simulated=True,
    )


def test_gateware_of_another_protocol_gets_its_mend():
    with pytest.raises(GatewareError, match=r"protocol 1 .* `axoncore flash"):
        Identity.from_bytes(b"\1" + bytes(Identity.SIZE - 1))


@given(st.binary(min_size=1, max_size=600), st.data())
def test_a_frame_survives_whole_or_not_at_all(payload, data):
    frame = encode_frame(payload)[:-1]
    assert 0 not in frame and decode_frame(frame) == payload
    at = data.draw(st.integers(0, len(frame) - 1))
    flipped = bytes([frame[at] ^ data.draw(st.integers(1, 255))])
    for fault in (b"", flipped, frame[at : at + 1] * 2):
        assert decode_frame(frame[:at] + fault + frame[at + 1 :]) in (None, payload)


@given(st.binary(max_size=300))
def test_noise_is_no_frame(noise):
    assert decode_frame(noise) is None


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 700)), max_size=8), st.integers(48, 240))
def test_requests_are_cut_to_fit_and_nothing_is_lost(jobs, room):
    def units(requests):
        return [
            (r.command, r.address + k, r.data[2 * k : 2 * k + 2])
            for r in requests
            for k in range(r.units)
        ]

    data = np.random.default_rng(0).bytes(1400)
    requests = [write(1, 5, data[: 2 * n]) if writes else read(1, 9, n) for writes, n in jobs]
    backlog, sent = Backlog(requests), []
    while frame := backlog.take(room):
        assert sum(len(request.encode()) for request in frame) <= room
        assert sum(request.reply_bytes for request in frame) <= room
        sent += frame
    assert units(sent) == units(requests)


@pytest.mark.parametrize("baud_error", [-0.02, 0, 0.02])
@pytest.mark.parametrize("baud", [3_000_000, 12_000_000])
def test_uploads_far_larger_than_the_buffer_need_no_flow_control(rng, baud, baud_error):
    with Target("sim", baud=baud).connect(baud_error=baud_error) as link:
        start = link.pipe.now_s
        for _ in range(10):  # the sequence number wraps
            data = rng.bytes(2048)
            job = [write(Region.VALUES, 0, data), read(Region.VALUES, 0, 1024)]
            assert link.exchange(job) == data
        assert link.retries == 0
        assert 1 < (link.pipe.now_s - start) / (10 * 4096 * 10 / baud) < 1.25


def test_a_short_soak(rng):
    faults = soak(BOARD, rng, 700, rate=1 / 700, reset_rate=1 / 200)
    assert faults.total() > 60 and all(faults[kind] for kind in [*KINDS, "reset"])


@pytest.mark.parametrize("direction", ["write", "read"])
def test_a_retried_step_advances_the_state_once(link, rng, direction):
    graph = forgetless_graph(rng)
    device, x = Device(link, graph), inputs_for(graph, rng, 7)
    got, pipe, sound = [], link.pipe, getattr(link.pipe, direction)

    def lose_one(argument):
        setattr(pipe, direction, sound)
        return sound(b"") if direction == "write" else sound(argument) and sound(argument)

    for step in x:
        setattr(pipe, direction, lose_one)
        got.append(device.feed(step[None]))
    assert link.retries == len(x)
    assert (np.vstack(got) == Golden(graph).feed(x)).all()


@pytest.mark.parametrize("steps", [0, 1, 2, 301])
def test_a_stream_outlives_a_reset_of_the_board(link, rng, caplog, steps):
    graph = forgetless_graph(rng)
    device, x = Device(link, graph), inputs_for(graph, rng, steps + 5)
    before = device.feed(x[:steps])
    link.pipe.power_cycle()
    assert (np.vstack([before, device.feed(x[steps:])]) == Golden(graph).feed(x)).all()
    assert link.resets == 1


def test_a_reset_is_noticed_also_when_the_next_frame_is_number_0(link):
    for _ in range(128):
        link.exchange([clear(Region.VALUES, 0, 1)])
    link.pipe.power_cycle()
    link.pipe.read(1e-4)
    with pytest.raises(StateLost, match="was reset"):
        link.exchange([clear(Region.VALUES, 0, 1)])


def test_a_half_loaded_model_never_runs(link, rng):
    def runs():
        counter = read(Region.STATUS, CYCLES_ADDRESS, 2)
        counts = link.exchange([counter, Request(Command.RUN, 0, 0, 2), counter])
        return counts[:4] != counts[4:]

    assert not runs()
    Device(link, forgetless_graph(rng))
    for region in MODEL_REGIONS:
        assert runs()
        link.exchange([clear(region, 200, 1)])
        assert not runs()
        link.exchange([ARM])
    others = {Region.STATUS, Region.VALUES, Region.SLOTS, Region.BETAS, Region.DIRECTIONS}
    assert set(Region) - set(MODEL_REGIONS) == others


def test_a_host_killed_at_any_point_does_not_trouble_the_next(rng):
    graph = forgetless_graph(rng)
    x = inputs_for(graph, rng, 50)

    def write_and_die(data):
        nonlocal left
        sound(data[:left])
        if (left := left - len(data)) < 0:
            raise KeyboardInterrupt

    with closing(SimulatedBoard(BOARD, latency_s=1e-4)) as pipe:
        sound = pipe.write
        for left in range(10, 1100, 110):  # in the probes, the load and the run
            pipe.write, device = write_and_die, None
            with suppress(KeyboardInterrupt):
                (device := Device(Link(pipe), graph)).feed(x)
            assert left < 0
            pipe.write = sound
            assert (Device(Link(pipe), graph).feed(x[:9]) == Golden(graph).feed(x[:9])).all()
        with pytest.raises(LinkError, match="connect again"):
            device.feed(x)


def test_answers_due_to_earlier_hosts_are_never_taken_for_one_s_own(rng):
    """A link that stalled, and then delivers all that a whole earlier session was told."""
    graph = forgetless_graph(rng)
    x = inputs_for(graph, rng, 9)
    with closing(SimulatedBoard(BOARD)) as pipe:
        sound, heard = pipe.read, []
        pipe.read = lambda timeout_s: heard.append(data := sound(timeout_s)) or data
        Device(Link(pipe), graph).feed(-x)
        pipe.read = lambda timeout_s: heard.pop(0) if heard else sound(timeout_s)
        assert (Device(Link(pipe), graph).feed(x) == Golden(graph).feed(x)).all()


def test_a_host_that_pauses_does_not_blame_the_board(link, rng):
    def pause(*_):
        link.pipe.cycles += 100 * BOARD.clock_hz

    graph = forgetless_graph(rng)
    x = Sequences.of([inputs_for(graph, rng, 200)])
    got = Device(link, graph, progress=pause).run(x, every_step=True)
    assert (got == Golden(graph).run(x, every_step=True)).all()


def test_replies_in_flight_fit_a_serial_driver_s_buffer(link):
    replies = link.carry_out(Backlog([read(Region.VALUES, 0, 1024)] * 4))
    due = [sum(frame.reply_bytes for frame in link._flight) for _ in replies]
    assert 2048 < max(due) < 4096


@pytest.mark.parametrize(("rate", "reset_rate"), [(0.5, 0), (0, 0.5)])
@pytest.mark.slow
def test_a_hopeless_link_ends_in_an_error_and_not_a_hang(rng, rate, reset_rate):
    graph = forgetless_graph(rng)
    with closing(BadCable(find_board(baud=12_000_000), rng)) as cable:
        device = Device(Link(cable), graph)
        cable.rate, cable.reset_rate = rate, reset_rate
        with pytest.raises(Silence if rate else LinkError, match="check its cable"):
            device.feed(inputs_for(graph, rng, 1000))


def test_the_wire_stays_busy_behind_a_bridge_that_takes_1_ms_each_way(rng):
    graph = graph_of("polarized", (12, 48, 9))  # the demo's shape
    x = inputs_for(graph, rng, 600)
    with Target("sim").connect(latency_s=1e-3) as link:
        times = [link.pipe.now_s]
        device = Device(link, graph)
        times.append(link.pipe.now_s)
        device.feed(x)
        times.append(link.pipe.now_s)
        device.run(Sequences(x, np.full(40, 15)), every_step=False)
        load_s, outputs_s, inputs_s = np.diff([*times, link.pipe.now_s])
    byte_s = 10 / 3e6
    assert load_s < 0.05
    assert len(x) * 9 * 4 * byte_s / outputs_s >= 0.8
    assert len(x) * 12 * 2 * byte_s / inputs_s >= 0.8


def test_changed_betas_outlive_faults_and_resets(rng):
    """A step that is replayed after a reset must still see the beta of its own time."""
    first, last = random_layer(rng, 2, 3, polarized=False), random_gated(rng, 3, 4, "lstm")
    layers = first, random_reflectron(rng, 3, 3, 1), last
    model = model_of(rng, *layers)
    with closing(BadCable(find_board(), rng, rate=0.001, reset_rate=0.05)) as cable:
        device, golden = Device(Link(cable), model.compiled.graph), Golden(model.compiled.graph)
        for _ in range(25):
            stage, unit = rng.integers(2, size=2)
            network = with_beta(model.network, rng.normal(0, 3), 1, stage, unit, "output")
            model, x = replace(model, network=network), rng.integers(-4000, 4000, (2, 2))
            for runner in (device, golden):
                runner.change_betas(model.compiled.graph)
            assert (device.feed(x) == golden.feed(x)).all()
    assert cable.faults["reset"] >= 3
