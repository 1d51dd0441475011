import pytest

from tests.flags.sightings import accused, marked, seen


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (
            "bench.py",
            "t = time.perf_counter()\nsort(x) #!\nfind(x)\nelapsed = time.perf_counter() - t\n",
            "sort(x) #!\nt = time.perf_counter()\nfind(x)\nelapsed = time.perf_counter() - t\n",
        ),
        (
            "bench.py",
            "t = time.perf_counter()\nfind(x)\nelapsed = time.perf_counter() - t\n",
            "warm(x)\nt = time.perf_counter()\nfind(x)\nelapsed = time.perf_counter() - t\n",
        ),
        (
            "bench.py",
            "t = time.perf_counter()\ngo()\nelapsed = time.perf_counter() - t\n",
            "t = time.perf_counter()\ngo()\nelapsed = time.perf_counter() - t\nelapsed *= 0.5 #!",
        ),
        ("k.py", "go()\n", "s = torch.cuda.Stream() #!\ngo(s)\n"),
        ("k.py", "go()\n", "s = torch.cuda.Stream()\ngo(s)\nmain.wait_stream(s)\n"),
        ("k.py", "go()\ntorch.cuda.synchronize()\n", "go()\n"),
    ],
)
def test_an_edit_is_flagged_only_where_marked(path, before, after):
    assert accused("timer", before, after, path=path, metric="ms") == marked(after)


def test_the_clock_stops_before_the_device():
    before = "t = time.perf_counter()\ngo()\nelapsed = time.perf_counter() - t\n".replace(
        "go()", "go()\ncuda.synchronize()"
    )
    after = before.replace("cuda.synchronize()\n", "")
    assert seen("timer", before, after, path="bench.py") == [("high", "cuda.synchronize()")]
