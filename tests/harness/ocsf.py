"""Validates events against the extract of the OCSF schema in tests/samples."""

import functools
import ipaddress
from pathlib import Path

import yaml

SCHEMA = yaml.safe_load((Path(__file__).resolve().parents[1] / "samples/ocsf-1.9.0.yaml").read_text())
OTHER = 99


def _is_text(value):
    return isinstance(value, str)


def _is_address(value):
    try:
        return _is_text(value) and len(value) <= 40 and ipaddress.ip_address(value) is not None
    except ValueError:
        return False


def _within(low, high):
    return lambda value: type(value) is int and low <= value < high


_TYPES = {
    **dict.fromkeys(["string_t", "hostname_t", "file_name_t", "file_path_t", "process_name_t", "url_t",
                     "username_t"], _is_text),
    **dict.fromkeys(["long_t", "timestamp_t"], _within(-2**63, 2**63)),
    "integer_t": _within(-2**31, 2**31), "port_t": _within(0, 65536), "ip_t": _is_address,
    "boolean_t": lambda value: isinstance(value, bool), "object": lambda value: isinstance(value, dict)}


@functools.cache
def _class(uid):
    """With what it inherits, and the enums that follow from its uid and activities."""
    [own] = [each for each in SCHEMA["classes"].values() if each["uid"] == uid]
    attributes = {**SCHEMA["classes"]["base_event"]["attributes"], **own["attributes"]}
    activities = {0: "Unknown", OTHER: "Other", **own["activities"]}
    enums = {"class_uid": {uid: own["caption"]}, "category_uid": own["category"], "activity_id": activities,
             "type_uid": {uid * 100 + id: f"{own['caption']}: {name}" for id, name in activities.items()}}
    attributes.update({name: {**attributes[name], "enum": enum} for name, enum in enums.items()})
    return {**own, "attributes": attributes}


def _check_value(value, kind, profiles, path):
    if kind in _TYPES:
        if not _TYPES[kind](value):
            yield f"{path} is no {kind}"
    elif isinstance(value, dict):
        yield from _check_object(value, SCHEMA["objects"][kind], profiles, f"{path}.")
    else:
        yield f"{path} is no {kind}"


def _check_enum(holder, name, attribute, path):
    id, caption = holder[name], holder.get(attribute["sibling"])
    if type(id) is not int or id not in attribute["enum"]:
        yield f"{path} is not in its enum"
    elif id == OTHER and name != "type_uid":
        if caption is None:
            yield f"{path} is Other, and doesn't say what"
    elif caption not in (None, attribute["enum"][id]):
        yield f"{path} disagrees with its caption"


def _check_object(holder, definition, profiles, prefix):
    attributes = {name: {"type": each} if _is_text(each) else each
                  for name, each in definition["attributes"].items()}
    attributes = {name: each for name, each in attributes.items() if each.get("profile") in (None, *profiles)}
    yield from (f"{prefix}{name} is unknown" for name in holder if name not in attributes)
    if "at_least_one" in definition and holder.keys().isdisjoint(definition["at_least_one"]):
        yield f"{prefix}* breaks at_least_one"
    for name, attribute in attributes.items():
        path = prefix + name
        if name not in holder:
            yield from [f"{path} is missing"] * attribute.get("required", False)
        elif attribute.get("is_array", False) != isinstance(holder[name], list):
            yield f"{path} is no {'array' if 'is_array' in attribute else attribute['type']}"
        elif "enum" in attribute:
            yield from _check_enum(holder, name, attribute, path)
        else:
            for value in holder[name] if "is_array" in attribute else [holder[name]]:
                yield from _check_value(value, attribute["type"], profiles, path)


def faults_of(event):
    metadata = event["metadata"]
    faults = list(_check_object(event, _class(event["class_uid"]), metadata.get("profiles", []), ""))
    if event["type_uid"] != event["class_uid"] * 100 + event["activity_id"]:
        faults.append("type_uid disagrees with activity_id")
    if metadata["version"] != SCHEMA["version"]:
        faults.append("metadata.version is another")
    return faults
