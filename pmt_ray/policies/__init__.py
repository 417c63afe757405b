"""One small protocol for policies, and a loader for each *source*, such as `bundled`, `sb3:PATH` or `onnx:PATH`.

A loader gives a *player*, which is a policy that has been checked against its task. `sources.load_player` is the way
in.
"""
