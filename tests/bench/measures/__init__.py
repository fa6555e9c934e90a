"""Each module here is one measure, with a TITLE, a UNIT and `measure(contestant, seconds)`.

`measure` gets a freshly started contestant and returns one sample, of which less is better.
"""
