"""Each module here is one measure, with a TITLE, a UNIT and `measure(contestant, seconds)`.

`measure` gets a freshly started contestant and returns one sample, of which less is better.

A measure of keymoat alone has a TITLE and `figures(stage, arguments)` instead, which is run once and yields
each Figure of its report. The benchmark fails if one misses its target.
"""
