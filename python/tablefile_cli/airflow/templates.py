"""The names that Airflow's templates and the binary's have in common."""

import copy
import datetime
import json
from collections.abc import Mapping
from typing import Any

import jinja2
import jinja2.nodes
import pendulum

from ..errors import TableFileValidationError

DATA_INTERVAL_KEYS = ("data_interval_start", "data_interval_end")
RUN_VARIABLES = frozenset(
    {"ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz", "logical_date", "execution_date", "run_id"}
    | set(DATA_INTERVAL_KEYS)
)


def has_run_variable(template: object) -> bool:
    """Whether a template names the run's date or id. One that does not parse fails when it is rendered."""
    if not isinstance(template, str) or "{" not in template:
        return False
    try:
        tree = jinja2.Environment(extensions=["jinja2.ext.do"]).parse(template)
    except jinja2.TemplateSyntaxError:
        return False
    names = {node.name for node in tree.find_all(jinja2.nodes.Name)}
    # As in dag_run.logical_date.
    attributes = {node.attr for node in tree.find_all(jinja2.nodes.Getattr)} if names & {"dag_run", "ti"} else set()
    return not RUN_VARIABLES.isdisjoint(names | attributes)


def find_fallback_date(context: Any) -> datetime.datetime | None:
    """For a run with no logical date, the time of its trigger, which Airflow 2 gives such a run as that date."""
    run_after: datetime.datetime | None = getattr(context.get("dag_run"), "run_after", None)
    if run_after is None or context.get("logical_date") is not None:
        return None
    return run_after.astimezone(datetime.timezone.utc)


def add_fallback_date(context: Any) -> Any:
    """The task's context, with the variables of the logical date even if the run has none."""
    date = find_fallback_date(context)
    if date is None:
        return context
    return {
        **context,
        "logical_date": pendulum.instance(date),
        "ds": date.date().isoformat(),
        "ds_nodash": f"{date:%Y%m%d}",
        "ts": date.isoformat(),
        "ts_nodash": f"{date:%Y%m%dT%H%M%S}",
        "ts_nodash_with_tz": date.isoformat().replace("-", "").replace(":", ""),
    }


def build_fallback_date_env(context: Any) -> dict[str, str]:
    """The variable that gives the binary's templates the date of `add_fallback_date`."""
    date = find_fallback_date(context)
    return {} if date is None else {"AIRFLOW_CTX_LOGICAL_DATE": date.isoformat()}


def build_template_context(context: Any, options: Mapping[str, Any]) -> Any:
    """The task's context, with each of `vars` as `NAME` and `params.NAME`, as the binary has them."""
    variables = _get_mapping(options, "vars")
    context = copy.copy(context)
    context["params"] = {**context.get("params", {}), **_get_mapping(options, "params"), **variables}
    context.update(variables)
    return context


def build_job_file_keys(context: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The part of the task's context that the binary does not get from `AIRFLOW_CTX_*`."""
    # A param that is not JSON serializable is passed as its str(), since the job may not even use it.
    params = json.loads(json.dumps(dict(context.get("params", {})), default=str), parse_constant=str)
    interval = {name: str(timestamp) for name in DATA_INTERVAL_KEYS if (timestamp := context.get(name))}
    return {
        "params": {**params, **_get_mapping(options, "params")},
        "vars": {**interval, **_get_mapping(options, "vars")},
    }


def _get_mapping(options: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value = options.get(key, {})
    if not isinstance(value, Mapping):
        raise TableFileValidationError(f"{key} must be a mapping of names, not {type(value).__name__}")
    return value
