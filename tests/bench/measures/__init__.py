"""Each module here is one measure, with a TITLE. It is of one of three kinds.

Of the proxies: a UNIT and `measure(contestant, seconds)`, which gets a freshly started contestant and returns
one sample, of which less is better. UNABLE may say why a peer is left out, SAMPLERS may add rows to read the
others by, and a class Origin may stand in for the usual one; `measure` then gets that too. The fast
proxies are measured side by side (turns.py), so the figure must not mind pauses.

Of other things: a UNIT, SAMPLERS, which maps each row's name to a `sample(stage, seconds)`, and BASELINE, the
row that the others are divided by.

Either may have a MUST and an AIM for the ratio. The benchmark fails if a MUST is missed.

Of keymoat alone: `figures(stage, arguments)`, which is run once and yields each Figure of its report. The
benchmark fails if one misses its target.
"""
