"""What `shelljob convert` keeps of a file's text: whole documents, comments and quotes."""

import json
import re

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from shelljob_operator.cli.convert.all_documents import convert_all
from shelljob_operator.cli.convert.conversion import Choices
from shelljob_operator.cli.convert.yaml_writer import as_yaml
from shelljob_operator.cli.output.terminal import CommandError
from shelljob_operator.cli.parsing.documents import split_documents
from tests.originals import convert_text, converted, cron_job, job

COMMENTED = """\
# Nightly 😀 dump.
kind: CronJob
apiVersion: batch/v1
metadata:
  name: dump # the name
spec:
  schedule: 'CRON_TZ=UTC 0 2 * * *' # at two
  jobTemplate:
    spec:
      # half a day
      activeDeadlineSeconds: 43200
      backoffLimit: 0 # never twice
      template:
        spec:
          containers:
          # renovate: datasource=docker
          - image: "db:1" # {"$imagepolicy": "flux:db"}
            name: main # the only one
            command:
            - sh # any shell
            - -c
            - | # the work
              dump # in the script
            env:
            # renovate: depName=tool
            - value: "${VERSION}"
              name: VERSION
            - {name: A, value: 'a # b'} # on one line
            # - name: OFF
          volumes:
          - name: keys
            secret:
              defaultMode: 0400
# The end.
"""
CONVERTED = """\
# Nightly 😀 dump.
apiVersion: shelljob.dev/v1
kind: ShellCronJob
metadata:
  name: dump # the name
spec:
  schedule: '0 2 * * *' # at two
  timeZone: UTC
  concurrencyPolicy: Allow
  jobTemplate:
    spec:
      # was backoffLimit: 0 # never twice
      # was name: main # the only one
      # renovate: datasource=docker
      image: "db:1" # {"$imagepolicy": "flux:db"}
      # any shell
      script: | # the work
        #!/usr/bin/env sh
        dump # in the script
      # half a day
      totalTimeout: 12h
      env:
        # renovate: depName=tool
        - value: "${VERSION}"
          name: VERSION
        - {name: A, value: 'a # b'} # on one line
        # - name: OFF
      pod:
        spec:
          serviceAccountName: default
          volumes:
            - name: keys
              secret:
                defaultMode: 0400
# The end.
"""


def job_text(pod, metadata="{name: work}"):
    return f"apiVersion: batch/v1\nkind: Job\nmetadata: {metadata}\nspec:\n template:\n  spec:\n{pod}"


def load(text):
    return list(yaml.load_all(text, yaml.CSafeLoader))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_comments_and_quotes_stay_with_their_fields(line_end):
    assert convert_text(COMMENTED.replace("\n", line_end)).text == CONVERTED.replace("\n", line_end)


@pytest.mark.parametrize(
    "other",
    [
        '# é😀\n\nkind:   Pod  # {"$imagepolicy": "a:b"}\nspec: {hostNetwork: n, a: "${A}", b: &b 010, c: *b}\n\n',
        "kind: Service\r\nlabels:\r\n    a: b\r\n    a: b\r\n",
        "kind: List\nitems:\n-   kind: Pod # a\n",
        "kind: ConfigMap\ndata:\n  a: |+\n    ---\n\n...\n",
        "# Source: an empty template\n",
    ],
)
def test_other_documents_pass_through_byte_for_byte(other):
    before, after = f"---\n{other}", f"--- # again\n{other}"
    assert convert_text(f"{before}---\n{COMMENTED}{after}").text == f"{before}---\n{CONVERTED}{after}"


def test_a_job_with_a_repeated_key_is_refused():
    with pytest.raises(CommandError, match=r"Job work: image is given twice, on line 7 of test\.yaml"):
        convert_text(job_text("   containers: [{name: a, image: a, image: b, command: [a]}]\n"))


def test_a_bare_word_means_what_it_did_to_kubectl():
    text = job_text(
        "   hostNetwork: n\n   hostPID: N\n   priority: 1e3\n   containers: [{name: a, image: a, command: [a]}]"
    )
    assert re.findall(r"(?:host\w+|priority): (.*)", convert_text(text).text) == ["N", "n", "1e3"]


def test_the_files_of_one_command_stay_separate_documents():
    files = [json.dumps({"kind": "Pod", "a": "😀"}), "kind: Pod # no line end", "# first\n---\nkind: Pod\n", COMMENTED]
    documents = [document for text in files for document in split_documents("test.yaml", text.encode())]
    results = list(filter(None, load(convert_all(documents, Choices(), {}).text)))
    assert results == [{"kind": "Pod", "a": "😀"}, {"kind": "Pod"}, {"kind": "Pod"}, *load(CONVERTED)]


def test_a_marker_is_repeated_where_an_alias_is_spelled_out():
    pod = """\
   initContainers:
   - &first
     name: a
     image: &image app:1 # marker
   - <<: *first
     name: b
   containers:
   - {name: c, command: [c],
      image: *image}
"""
    assert convert_text(job_text(pod)).text.count("image: app:1 # marker\n") == 3


def test_the_comments_of_other_containers_and_of_arguments_follow_them():
    pod = """\
   containers:
   - name: a
     image: a:1 # of a
     args:
     - "one" # first
     - two # second
   - name: b
     image: b:1 # of b
"""
    lines = convert_text(job_text(pod), containers=("a",), entrypoints={None: []}).text.splitlines()
    marked = [line.strip() for line in lines if "#" in line]
    assert marked == ["image: a:1 # of a", '- "one" # first', "- two # second", "image: b:1 # of b"]


def test_a_helm_hooks_comments_go_with_the_job_that_it_runs():
    metadata = '\n  name: work\n  labels: {version: "${V}"}\n  annotations: {helm.sh/hook: pre-install} # first'
    pod = "   containers:\n   - name: a\n     image: a:1 # marker\n     command: [a]\n"
    text = convert_text(f"# Source: a\n{job_text(pod, metadata)}", operator_image="operator:1").text
    assert "image: a:1 # marker\n" in load(text)[0]["data"]["job.yaml"]
    assert (text.startswith("# Source: a\n"), "pre-install} # first\n" in text) == (True, True)
    assert set(re.findall(r"version: (.{6})", text)) == {'"${V}"'}


def test_no_comment_is_lost_from_a_list_or_with_an_overridden_field():
    run = json.dumps(job("work-1", metadata={"ownerReferences": [{"kind": "CronJob", "name": "work"}]}))
    items = f"- {run} # c2\n# c3\n- {json.dumps(cron_job())}\n- kind: Pod\n  <<:\n    a: 1 # c4\n  a: 2 # c5\n"
    output = convert_text(f"kind: List # c1\nitems:\n{items}# c6\n").text
    assert sorted(re.findall(r"# (c\d)", output)) == ["c1", "c2", "c3", "c4", "c5", "c6"]
    assert load(output) == [*converted(cron_job()), {"kind": "Pod", "a": 2}]


def test_scripts_are_written_as_blocks_and_what_kubectl_takes_for_no_string_is_quoted():
    assert as_yaml([{"script": "echo 😀 \n\tb\n"}]) == "script: |\n  echo 😀 \n  \tb\n"
    assert as_yaml([{"a": ["y", "1e3", "08", "0o17"]}]) == "a:\n  - 'y'\n  - '1e3'\n  - '08'\n  - '0o17'\n"


TEXTS = st.text(st.sampled_from("a1 .:#-?,[}&*!|<='\"\\\n\t\r\x7f\x85\u2028\ufeff\x1bé😀"), max_size=8)
VALUES = st.recursive(
    TEXTS | st.integers() | st.booleans() | st.none() | st.floats(allow_nan=False),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(TEXTS, values, max_size=3),
    max_leaves=8,
)


@given(VALUES)
@example(["a\x85b", "\n\tb\n", "a \n", [" a\n\n"], "<<", "-"])
def test_any_value_is_written_so_that_it_reads_back(value):
    assert load(as_yaml([{"value": value}])) == [{"value": value}]


@given(
    VALUES,
    TEXTS,
    st.sampled_from([None, "'", '"', "|", ">"]),
    st.sampled_from([False, True, None]),
    st.sampled_from([{}, {"task": True}]),
    st.sampled_from([{}, {"helm.sh/hook": "pre-install"}]),
    st.randoms(use_true_random=False),
)
def test_no_layout_changes_the_result_or_loses_a_comment(value, word, style, brackets, choices, annotations, random):
    def as_strings(lines):
        return yaml.load("\n".join(lines) + "\n", yaml.CBaseLoader)

    original = job(
        metadata={"annotations": annotations},
        container={"command": ["sh", "-c", f"echo {word}"], "env": [{"name": "A", "value": word}]},
        pod={"volumes": [{"name": "v", "any": [value, value]}]},
    )
    choices = choices | {"operator_image": "operator:1"}
    lines = yaml.dump(original, default_style=style, default_flow_style=brackets, width=40).splitlines()
    count = 0
    for _ in range(12):
        index, tried = random.randrange(len(lines)), list(lines)
        tried[index] += random.choice([" ", "\n", "\n  ", "\n" + " " * 12]) + f"# remark {count};"
        try:
            is_comment = as_strings(tried) == as_strings(lines) and "remark" not in lines[index]
        except yaml.YAMLError:
            continue
        if is_comment:
            lines, count = tried, count + 1

    def as_data(text):
        return [load(one["data"]["job.yaml"]) if one["kind"] == "ConfigMap" else one for one in load(text)]

    output = convert_text("\n".join(lines) + "\n", **choices).text
    assert as_data(output) == as_data(convert_text(json.dumps(original), **choices).text)
    assert set(re.findall(r"# remark (\d+);", output)) == set(map(str, range(count)))
