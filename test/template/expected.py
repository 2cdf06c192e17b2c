"""Fills in what real Jinja2 3.1 gives for each case of a file: python3 expected.py ../cases/jinja-more.json"""

import json
import sys

import jinja2


def outcome(case):
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(case.get("files", {})),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        # nyl prints booleans as YAML spells them.
        finalize=lambda value: str(value).lower() if isinstance(value, bool) else value,
    )
    context = json.loads(json.dumps(case.get("context", {})))
    try:
        return {"expected": environment.from_string(case["template"]).render(context)}
    except Exception:
        return {"error": True}


with open(sys.argv[1], encoding="utf-8") as file:
    cases = [{key: case[key] for key in case if key not in ("expected", "error")} for case in json.load(file)]
with open(sys.argv[1], "w", encoding="utf-8") as file:
    file.write("[\n" + ",\n".join(json.dumps(case | outcome(case)) for case in cases) + "\n]\n")
