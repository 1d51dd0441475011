import pickle

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from workbench.model import Change, Hunk, Message, packed_hunks
from workbench.model.compressed import Packer, digest_of, held, text_of


@given(st.lists(st.tuples(st.text(st.characters()), st.sampled_from([1, 20_000])), max_size=6))
def test_texts_come_back_from_full_packs_and_from_the_open_one(repeated):
    packer, texts = Packer(), [text * times for text, times in repeated]
    assert [text_of(place) for place in [packer.put(text) for text in texts]] == texts


def test_versions_of_a_file_take_little_room():
    packer, code = Packer(), "".join(f"x{n} = {n * n}\n" for n in range(700))
    packs = {packer.put(f"{code}y = {n}\n").pack for n in range(300)}
    assert sum(len(pack.compressed()) for pack in packs) < 300 * len(code) / 20


def test_a_record_with_a_packed_text_is_like_one_with_a_plain_text():
    packed = Packer().put("é\n")
    ours, plain = Change("a.py", after=packed), Change("a.py", after="é\n")
    assert (ours, hash(ours), repr(ours)) == (plain, hash(plain), repr(plain))
    assert (ours.before, held(ours, "after")) == (None, packed)
    assert replace(ours, path="b.py").after == "é\n"
    assert pickle.loads(pickle.dumps(ours)) == plain
    assert Message("t", 0, "user", packed).text == "é\n"


@given(st.lists(st.builds(Hunk, st.integers(0, 10**9), st.just(1), st.text(st.characters()))))
def test_packed_hunks_read_as_they_were(hunks):
    assert Change("a.py", packed_hunks(tuple(hunks), Packer())).hunks == tuple(hunks)


def test_a_digest_tells_records_apart_without_unpacking_their_texts():
    first, again, other = (Packer().put(text) for text in ("a", "a", "b"))
    for packed in (first, again, other):
        packed.pack.data = None
    digests = [digest_of(Change("a.py", after=packed)) for packed in (first, again, other)]
    assert digests[0] == digests[1] != digests[2]
    assert len({digest_of(value) for value in ("\ud800", "\ud801", 2**70, 1, 1.0, None)}) == 6
