"""Loaded by schemathesis."""

import schemathesis

from henka import Settings

schemathesis.serializer.alias("application/x-protobuf", "application/octet-stream")


@schemathesis.hook
def before_call(context, case, kwargs):
    """Each larger size of detector would be compiled first, which takes many seconds."""
    settings = case.body.get("settings") if isinstance(case.body, dict) else None
    for name, most in ("max_order", 32), ("frontier_size", 64):
        usual = getattr(Settings(), name)
        if isinstance(settings, dict) and settings.get(name) in range(usual, most + 1):
            settings[name] = usual
