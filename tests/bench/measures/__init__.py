"""Each module here is one measure, with a TITLE, a UNIT and `measure(contestant, seconds)`.

`measure` gets a freshly started contestant and returns one sample, of which less is better.

A measure of keymoat alone has a TARGET to stay under instead, and `figures(stage)`, which is run once and
yields pairs of a label and a figure.
"""
