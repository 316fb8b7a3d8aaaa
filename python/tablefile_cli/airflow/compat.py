"""Names that moved between Airflow's versions."""

import airflow

if airflow.__version__.startswith("2."):
    from airflow.datasets import Dataset as Asset
    from airflow.decorators.base import get_unique_task_id
    from airflow.exceptions import (
        AirflowException,
        AirflowFailException,
        AirflowNotFoundException,
        AirflowSkipException,
    )
    from airflow.hooks.base import BaseHook
    from airflow.models.baseoperator import BaseOperator
    from airflow.models.xcom_arg import XComArg
    from airflow.operators.bash import BashOperator
    from airflow.utils.operator_helpers import context_to_airflow_vars
else:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import Asset, BaseOperator, XComArg
    from airflow.sdk.bases.decorator import get_unique_task_id
    from airflow.sdk.execution_time.context import context_to_airflow_vars

    try:
        from airflow.sdk import BaseHook
    except ImportError:
        from airflow.hooks.base import BaseHook
    try:
        from airflow.sdk.exceptions import (
            AirflowException,
            AirflowFailException,
            AirflowNotFoundException,
            AirflowSkipException,
        )
    except ImportError:
        from airflow.exceptions import (
            AirflowException,
            AirflowFailException,
            AirflowNotFoundException,
            AirflowSkipException,
        )

__all__ = [
    "AirflowException",
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowSkipException",
    "Asset",
    "BaseHook",
    "BaseOperator",
    "BashOperator",
    "XComArg",
    "context_to_airflow_vars",
    "get_unique_task_id",
]


def allow_deserialization(*classes: type) -> None:
    """Lets the tasks of a DAG that imports `classes` pull their instances from XComs."""
    try:
        from airflow.sdk import serde
    except ImportError:
        from airflow.serialization import serde
    # This is all that serde.allow_class does, which older versions lack.
    serde._extra_allowed.update(f"{cls.__module__}.{cls.__name__}" for cls in classes)
