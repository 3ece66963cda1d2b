"""Reads YAML as kubectl does."""

from typing import Any

import yaml

from .terminal import Failure


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _number_or_clock_time(loader: _Loader, node: yaml.ScalarNode) -> Any:
    return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _number_or_clock_time)


def read_documents(path: str, data: bytes) -> list[dict[str, Any]]:
    try:
        documents = [document for document in yaml.load_all(data, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        # Quoted, so that a tab or a no-break space shows. The parser often notices a line late.
        near = data.decode(errors="replace").splitlines()[max(0, number - 1) : number + 1]
        quoted = " ".join(f"{line!r:.60}" for line in near)
        raise Failure(f"{path}, line {number + 1}: not valid YAML: {error.problem}, near {quoted}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Failure(f"{path}: not valid YAML in UTF-8: {' '.join(str(error).split())}") from error
    objects: list[Any] = []
    for document in documents:
        is_list = isinstance(document, dict) and document.get("kind") == "List"
        objects += document.get("items") or [] if is_list else [document]
    if not all(isinstance(one, dict) and isinstance(one.get("kind"), str) for one in objects):
        raise Failure(f"{path}: kind is missing: each document must be a Kubernetes object")
    return objects
